// Stands in for the race detector and the flags in sync_mutations.py: it judges
// nothing and waits for nothing, and lists each core's operations, bytes and
// synchronising calls in the file that SYNC_TRACE names.
#include <cstdarg>
#include <cstdlib>

#include "ascend950/sync.h"
#include "core/contents.h"
#include "core/report.h"

using namespace emu;

namespace {

FILE *trace;
thread_local order::Manner manner;

[[gnu::format(printf, 1, 2)]] void note(const char *format, ...) {
  if (contents::replaying()) return;
  char text[160];
  va_list values;
  va_start(values, format);
  vsnprintf(text, sizeof text, format, values);
  va_end(values);
  fprintf(trace, "%ld %d %s\n", core->block, int(core->unit), text);
}

void note_bytes(const char *memory, int owner, int64_t offset, const Shape &shape, Access access) {
  if (!core->operation) note("operation %d", int(Pipe::S));
  for (int64_t row = 0; row < shape.rows; ++row, offset += shape.pitch)
    note("bytes %s %d %ld %ld %d %d", memory, owner, offset, offset + shape.bytes, int(access), int(manner));
}

void note_call(const char *name, Site site, int pipe, int64_t id = 0, int other = 0) {
  note("call %s %lu %d %ld %d", name, address_of(site), pipe, id, other);
}

}  // namespace

namespace emu::order {

void start_grid() { trace = trace ? trace : fopen(getenv("SYNC_TRACE"), "w"); }
void start_block(Block &) {}
void begin(const Operation &operation) { note("operation %d", int(operation.pipe)); }
void end(const Operation &) {}
void tell_apart() {}
Manner manner_now() { return manner; }
void finish_block(Block &) {}
void finish_grid() { fflush(trace); }
void write_written(FILE *json) { fputs("[]", json); }
Accessing::Accessing(Manner given) : outer(manner) { manner = given; }
Accessing::~Accessing() { manner = outer; }

void local(Core &owner, Memory memory, int64_t offset, const Shape &shape, Access access) {
  note_bytes(setup.memories[int(memory)].name, owner.block * int(Unit::count) + int(owner.unit), offset, shape, access);
}

void global(int buffer, int64_t offset, const Shape &shape, Access access) {
  if (setup.buffers[buffer].writable) note_bytes("GM", buffer, offset, shape, access);
}

}  // namespace emu::order

void asc_sync() { note_call("pipe", EMU_CALLER, PIPE_ALL); }
void asc_sync_pipe(pipe_t pipe) { note_call("pipe", EMU_CALLER, pipe); }
void asc_sync_notify(pipe_t from, pipe_t to, event_t id) { note_call("event_arrive", EMU_CALLER, from, id, to); }
void asc_sync_wait(pipe_t from, pipe_t to, event_t id) { note_call("event_wait", EMU_CALLER, to, id, from); }
void asc_lock(pipe_t pipe, int64_t id, ascMutexExecuteMode mode) { note_call("lock", EMU_CALLER, pipe, id, mode); }
void asc_unlock(pipe_t pipe, int64_t id, ascMutexExecuteMode) { note_call("unlock", EMU_CALLER, pipe, id); }

#define CROSS_CORE(scope)                                                                                        \
  void asc_sync_##scope##_arrive(pipe_t pipe, int64_t id) { note_call(#scope "_arrive", EMU_CALLER, pipe, id); } \
  void asc_sync_##scope##_wait(pipe_t pipe, int64_t id) { note_call(#scope "_wait", EMU_CALLER, pipe, id); }
CROSS_CORE(intra)
CROSS_CORE(block)
CROSS_CORE(subblock)
CROSS_CORE(inter)
