// Maps the chip's flags onto the race detector's. A signal goes to a flag of the core that will wait for it.
#include "ascend950/sync.h"

#include <initializer_list>

#include "core/report.h"

using namespace emu;

namespace {

// Where each family of flags starts in Core::flags. Between cores, a family has 16 ids for each sender.
constexpr int ids = 16, family_size = int(Unit::count) * ids, events = 8;
enum Family { intra = 0, block = family_size, subblock = 2 * family_size, pipes = 3 * family_size };
static_assert(pipes + PIPE_ALL * PIPE_ALL * events <= flag_count);
static_assert(int(PIPE_FIX) == int(Pipe::FIX) && int(PIPE_ALL) == int(Pipe::count));
constexpr std::initializer_list<Unit> vectors = {Unit::vector0, Unit::vector1};

// Notes which call is being made, and checks its pipe.
Pipe enter(pipe_t pipe, Site site) {
  core->site = site;
  check_field("the pipe", pipe, PIPE_FIX);
  return Pipe(pipe);
}

int checked_id(int64_t id, int count) { return check_field("the flag's id", id, count - 1), id; }
bool on_cube() { return core->unit == Unit::cube; }

Flag &event(pipe_t from, pipe_t to, event_t id) {
  check_field("the event's id", id, events - 1);
  check_field("the pipe", from > to ? from : to, PIPE_FIX);
  return core->flags[pipes + (from * PIPE_ALL + to) * events + id];
}

[[noreturn]] void fail_wait(Pipe pipe, const char *message) {
  fail({.kind = "deadlock",
        .message = message,
        .side_count = 1,
        .sides = {{core->block, core->unit, pipe, Access::read, core->site}}});
}

[[noreturn]] void fail_cross_core_wait(Pipe pipe, int id) {
  char message[80];
  snprintf(message, sizeof message, "a wait for cross-core flag %d that no core will signal", id);
  fail_wait(pipe, message);
}

// A core that the block lacks takes no signal, so it is left over on the sender.
void send(Pipe pipe, Unit to, Family family, int id) {
  Core *receiver = core->home->cores[int(to)];
  order::signal(pipe, (receiver ? receiver : core)->flags[family + int(core->unit) * ids + id],
                {"cross-core flag", id});
}

void receive(Pipe pipe, Unit from, Family family, int id) {
  if (!order::wait(pipe, core->flags[family + int(from) * ids + id])) fail_cross_core_wait(pipe, id);
}

// The Cube core's ids 16 to 31 are the second Vector core's 0 to 15.
template <auto act> void with_partner(Pipe pipe, int64_t id) {
  checked_id(id, on_cube() ? 2 * ids : ids);
  act(pipe, !on_cube() ? Unit::cube : id < ids ? Unit::vector0 : Unit::vector1, intra, id % ids);
}

template <auto act> void with_vectors(Pipe pipe, Family family, int64_t id) {
  for (Unit unit : vectors) act(pipe, unit, family, checked_id(id, ids));
}

template <auto act> void with_other_kind(Pipe pipe, int64_t id) {
  if (on_cube()) with_vectors<act>(pipe, block, id);
  else act(pipe, Unit::cube, block, checked_id(id, ids));
}

}  // namespace

void asc_sync() {
  core->site = EMU_CALLER;
  order::barrier(Pipe::count);
}

void asc_sync_pipe(pipe_t pipe) {
  core->site = EMU_CALLER;
  check_field("the pipe", pipe, PIPE_ALL);
  order::barrier(Pipe(pipe));
}

void asc_sync_notify(pipe_t from, pipe_t to, event_t id) {
  order::signal_once(enter(from, EMU_CALLER), event(from, to, id), {"event", id});
}

void asc_sync_wait(pipe_t from, pipe_t to, event_t id) {
  Pipe pipe = enter(to, EMU_CALLER);
  Flag &flag = event(from, to, id);
  if (flag.signals > flag.waits) return void(order::wait(pipe, flag));
  char message[96];
  snprintf(message, sizeof message, "a wait for event %d from pipe %s, which no earlier instruction signals", id,
           name_of(Pipe(from)));
  fail_wait(pipe, message);
}

void asc_lock(pipe_t pipe, int64_t id, ascMutexExecuteMode mode) {
  order::lock(enter(pipe, EMU_CALLER), checked_id(id, order::mutexes), mode == ASC_LOCK_BLOCK);
}

void asc_unlock(pipe_t pipe, int64_t id, ascMutexExecuteMode) {
  order::unlock(enter(pipe, EMU_CALLER), checked_id(id, order::mutexes));
}

void asc_sync_intra_arrive(pipe_t pipe, int64_t id) { with_partner<send>(enter(pipe, EMU_CALLER), id); }
void asc_sync_intra_wait(pipe_t pipe, int64_t id) { with_partner<receive>(enter(pipe, EMU_CALLER), id); }
void asc_sync_block_arrive(pipe_t pipe, int64_t id) { with_other_kind<send>(enter(pipe, EMU_CALLER), id); }
void asc_sync_block_wait(pipe_t pipe, int64_t id) { with_other_kind<receive>(enter(pipe, EMU_CALLER), id); }
void asc_sync_subblock_arrive(pipe_t pipe, int64_t id) { with_vectors<send>(enter(pipe, EMU_CALLER), subblock, id); }
void asc_sync_subblock_wait(pipe_t pipe, int64_t id) { with_vectors<receive>(enter(pipe, EMU_CALLER), subblock, id); }

void asc_sync_inter_arrive(pipe_t pipe, int64_t id) {
  order::arrive(enter(pipe, EMU_CALLER), checked_id(id, order::meeting_ids));
}

void asc_sync_inter_wait(pipe_t given, int64_t id) {
  Pipe pipe = enter(given, EMU_CALLER);
  if (grid.blocks > grid.resident)
    fail("deadlock", nullptr, "a wait for all %ld blocks, but the chip runs only %ld at once", grid.blocks,
         grid.resident);
  if (!order::wait_for_all(pipe, checked_id(id, order::meeting_ids))) fail_cross_core_wait(pipe, id);
}
