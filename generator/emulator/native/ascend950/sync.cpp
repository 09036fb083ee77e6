// A signal is counted on the core that sends it, and a wait on the core that waits.
#include "ascend950/sync.h"

#include <initializer_list>

#include "core/machine.h"

using namespace emu;

namespace {

// Where each family of flags starts in Core::flags.
enum Family { intra = 0, block = 32, subblock = 48, inter = 64, mutex = 80, pipes = 112 };
constexpr int events = 8;
static_assert(pipes + PIPE_ALL * PIPE_ALL * events <= flag_count);
const char *const pipe_names[] = {"S", "V", "M", "MTE1", "MTE2", "MTE3", "FIX"};

Flag &flag(Core &owner, Family family, int64_t id) {
  check_field("the flag's id", id, family == mutex || (family == intra && owner.unit == Unit::cube) ? 31 : 15);
  return owner.flags[family + id];
}

Flag &pipe_flag(pipe_t from, pipe_t to, event_t id) {
  check_field("the event's id", id, events - 1);
  check_field("the pipe", from > to ? from : to, PIPE_FIX);
  return core->flags[pipes + (from * PIPE_ALL + to) * events + id];
}

void wait_for(Core *sender, Family family, int64_t id, int64_t signals) {
  if (!sender || !await(flag(*sender, family, id), signals))
    fail("deadlock", nullptr, "a wait for cross-core flag %ld that no core will signal", id % 16);
}

Core *sibling(Unit unit) { return core_of(core->block, unit); }
bool on_cube() { return core->unit == Unit::cube; }

}  // namespace

void asc_sync_notify(pipe_t from, pipe_t to, event_t id) { ++pipe_flag(from, to, id).signals; }

void asc_sync_wait(pipe_t from, pipe_t to, event_t id) {
  Flag &event = pipe_flag(from, to, id);
  if (++event.waits > event.signals)
    fail("deadlock", nullptr, "pipe %s waits for event %d from pipe %s, which no earlier instruction signals",
         pipe_names[to], id, pipe_names[from]);
}

void asc_lock(pipe_t, int64_t id, ascMutexExecuteMode) {
  Flag &lock = flag(*core, mutex, id);
  if (lock.waits++ != lock.signals) fail("deadlock", nullptr, "mutex %ld is locked again before it is unlocked", id);
}

void asc_unlock(pipe_t, int64_t id, ascMutexExecuteMode) {
  Flag &lock = flag(*core, mutex, id);
  if (++lock.signals != lock.waits) fail("deadlock", nullptr, "mutex %ld is unlocked without having been locked", id);
}

void asc_sync_intra_arrive(pipe_t, int64_t id) { ++flag(*core, intra, id).signals; }
void asc_sync_block_arrive(pipe_t, int64_t id) { ++flag(*core, block, id).signals; }
void asc_sync_subblock_arrive(pipe_t, int64_t id) { ++flag(*core, subblock, id).signals; }
void asc_sync_inter_arrive(pipe_t, int64_t id) { ++flag(*core, inter, id).signals; }

// The Cube core's ids 16 to 31 are the second Vector core's 0 to 15.
void asc_sync_intra_wait(pipe_t, int64_t id) {
  int64_t signals = ++flag(*core, intra, id).waits;
  if (on_cube()) wait_for(sibling(id < 16 ? Unit::vector0 : Unit::vector1), intra, id % 16, signals);
  else wait_for(sibling(Unit::cube), intra, id + (core->unit == Unit::vector1 ? 16 : 0), signals);
}

void asc_sync_block_wait(pipe_t, int64_t id) {
  int64_t signals = ++flag(*core, block, id).waits;
  if (!on_cube()) return wait_for(sibling(Unit::cube), block, id, signals);
  for (Unit unit : {Unit::vector0, Unit::vector1}) wait_for(sibling(unit), block, id, signals);
}

void asc_sync_subblock_wait(pipe_t, int64_t id) {
  int64_t signals = ++flag(*core, subblock, id).waits;
  for (Unit unit : {Unit::vector0, Unit::vector1}) wait_for(sibling(unit), subblock, id, signals);
}

void asc_sync_inter_wait(pipe_t, int64_t id) {
  if (grid.blocks > grid.resident)
    fail("deadlock", nullptr, "a wait for all %ld blocks, but the chip runs only %ld at once", grid.blocks,
         grid.resident);
  int64_t signals = ++flag(*core, inter, id).waits;
  for (int64_t other = 0; other < grid.blocks; ++other)
    for (Unit unit : {Unit::cube, Unit::vector0, Unit::vector1})
      if (Core *sender = core_of(other, unit); sender && (unit == Unit::cube) == on_cube())
        wait_for(sender, inter, id, signals);
}
