// Threads run a warp at a time. One fiber runs thread after thread until one must wait, and stays with that one.
#include "core/threads.h"

#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

#include "core/shortcut.h"
#include "core/traffic.h"
#include "core/warps.h"
#include "core/worker.h"

namespace emu {

// One call of a SIMT function.
struct Threads {
  struct Warp {
    uint32_t ready, meeting, at_barrier, polling;  // a bit for each lane
  };

  void (*body)(void *);
  void *closure;
  const uint32_t *shape;
  int now, first, started = 0, finished = 0, pollers = 1;
  Warp *warp;  // the running one, which begins at thread `first`
  int barrier_line, arrived = 0;
  Site barrier_site;
  Fiber scheduler, discarded;
  Exchange exchange;
  std::vector<uint8_t> *kept = nullptr;
  int stacks_used = 0, spare_count = 0;
  Warp warps[max_threads / warp_lanes];
  Fiber fibers[max_threads];
  uint8_t *stacks[max_threads], *spare_stacks[max_threads];
  uint64_t values[max_threads];
  int lines[max_threads];
};

namespace {

int next_ready(const Threads &all) { return all.first + __builtin_ctz(all.warp->ready); }

void become_next(Threads &all) {
  all.now = next_ready(all);
  all.warp->ready &= all.warp->ready - 1;
  traffic::resume_thread(all.now - all.first);
}

// Straight to the warp's next thread, unless there is none or it needs a new fiber.
Jump leave(Threads &all, Fiber *from) {
  if (!all.warp->ready || next_ready(all) == all.started) return {from, all.scheduler};
  become_next(all);
  // A thousand threads' stacks do not stay in the nearest cache.
  if (int soon = all.now + 4; soon < all.started) __builtin_prefetch(all.fibers[soon]);
  return {from, all.fibers[all.now]};
}

Jump wait_among(Threads &all, uint32_t &lanes) {
  lanes |= 1u << (all.now - all.first);
  return leave(all, &all.fibers[all.now]);
}

void run_unstarted() {
  Threads &all = *core->threads;
  uint8_t *stack = all.spare_stacks[--all.spare_count];
  do {
    become_next(all);
    all.stacks[all.started++] = stack;
    all.body(all.closure);
    all.stacks[all.now] = nullptr;
    ++all.finished;
  } while (all.warp->ready && next_ready(all) == all.started);
  all.spare_stacks[all.spare_count++] = stack;
  jump(leave(all, &all.discarded));
}

Fiber next_fiber(Threads &all) {
  if (next_ready(all) < all.started) return leave(all, nullptr).to;
  if (!all.spare_count) all.spare_stacks[all.spare_count++] = worker->thread_stack(all.stacks_used++);
  return new_fiber(all.spare_stacks[all.spare_count - 1], run_unstarted);
}

// Releases the lanes that wait at the earliest line, which lets a diverged warp join up again.
void meet(Threads &all) {
  const int *lines = all.lines + all.first;
  int earliest = INT32_MAX;
  uint32_t meeting = all.warp->meeting, active = 0;
  for (int lane = 0; lane < warp_lanes; ++lane)
    earliest = std::min(earliest, meeting >> lane & 1 ? lines[lane] : INT32_MAX);
  for (int lane = 0; lane < warp_lanes; ++lane) active |= uint32_t(lines[lane] == earliest) << lane;
  memcpy(all.exchange.values, all.values + all.first, sizeof all.exchange.values);
  all.warp->ready = all.exchange.active = active & meeting;
  all.warp->meeting &= ~active;
  all.exchange.has_result = false;
}

// Runs a warp until each of its threads has finished or is stuck. True if one of them polls.
bool run_warp(Threads &all) {
  all.warp->ready |= std::exchange(all.warp->polling, 0);
  while (all.warp->ready) {
    jump({&all.scheduler, next_fiber(all)});
    if (!all.warp->ready && all.warp->meeting && !all.warp->polling) meet(all);
  }
  return all.warp->polling;
}

// A host thread's cores share the stacks for SIMT threads, so one that gives way takes along what is on them.
void let_other_cores_run(Threads &all) {
  if (!all.kept) all.kept = make_for_grid<std::vector<uint8_t>>();
  for (int thread = 0; thread < all.started; ++thread)
    if (all.stacks[thread]) all.kept->insert(all.kept->end(), all.fibers[thread], all.stacks[thread]);
  all.pollers = worker->poll();
  const uint8_t *from = all.kept->data();
  for (int thread = 0; thread < all.started; ++thread)
    if (uint8_t *top = all.stacks[thread]) {
      memcpy(all.fibers[thread], from, top - all.fibers[thread]);
      from += top - all.fibers[thread];
    }
  all.kept->clear();
}

// The reference requires every thread to reach a barrier, even one that has nothing more to do.
void open_barrier(Threads &all, int count) {
  if (all.arrived < count)
    fail_at(all.barrier_site, "deadlock", "only %d of %d threads reach this barrier; the others have returned",
            all.arrived, count);
  all.arrived = 0;
  warps::meet();
  for (int warp = 0; warp * warp_lanes < count; ++warp)
    all.warps[warp].ready = std::exchange(all.warps[warp].at_barrier, 0);
}

Threads &threads() {
  if (!core->threads) fail("build", nullptr, "a call for SIMT threads is made outside a SIMT function");
  return *core->threads;
}

}  // namespace

void run_threads(int count, const uint32_t (&shape)[3], void (*body)(void *), void *closure) {
  Threads all;
  all.body = body, all.closure = closure, all.shape = shape;
  for (int first = 0; first < count; first += warp_lanes)
    all.warps[first / warp_lanes] = {.ready = UINT32_MAX >> std::max(0, first + warp_lanes - count)};
  core->threads = &all, core->in_threads = true;
  traffic::start_threads(count);
  Shortcut::open();
  while (all.finished < count) {
    bool polling = false;
    for (all.first = 0, all.warp = all.warps; all.first < count; all.first += warp_lanes, ++all.warp)
      polling |= run_warp(all);
    if (polling) let_other_cores_run(all);
    else if (all.arrived) open_barrier(all, count);
  }
  Shortcut::close();
  traffic::finish_threads();
  warps::meet();
  core->threads = nullptr, core->in_threads = false;
}

uint32_t thread_coordinate(int axis) {
  uint32_t rest = thread_now();
  for (int lower = 0; lower < axis; ++lower) rest /= thread_extent(lower);
  return rest < thread_extent(axis) ? rest : rest % thread_extent(axis);
}

int64_t block_now() { return core->block; }
int thread_now() { return core->threads ? core->threads->now : 0; }
uint32_t thread_extent(int axis) { return core->threads ? core->threads->shape[axis] : 1; }
int threads_finished() { return core->threads ? core->threads->finished : 0; }
Exchange &exchanged() { return core->threads->exchange; }

[[gnu::flatten]] Jump wait_at_barrier(int line) {
  Threads &all = threads();
  if (!all.arrived++) all.barrier_line = line, all.barrier_site = EMU_CALLER;
  if (line != all.barrier_line)
    fail("deadlock", nullptr, "thread %d waits at this barrier while others wait at a different one", all.now);
  issue(Route::simt_compute, 1);
  return wait_among(all, all.warp->at_barrier);
}

[[gnu::flatten]] Jump wait_for_warp(uint64_t value, int line) {
  Threads &all = threads();
  all.values[all.now] = value, all.lines[all.now] = line;
  issue(Route::simt_compute, 1);
  return wait_among(all, all.warp->meeting);
}

int poll_in_thread() {
  Threads &all = threads();
  jump(wait_among(all, all.warp->polling));
  return all.pollers;
}

}  // namespace emu
