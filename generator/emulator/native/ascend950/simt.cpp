// Threads run a warp at a time. One fiber runs thread after thread until one must wait, and stays with that one.
#include "ascend950/simt.h"

#include "core/fiber.h"

cce::dim3 threadIdx, blockIdx, blockDim;

namespace emu {
namespace {

constexpr int max_threads = 2048;
enum class State { ready, in_warp_operation, at_barrier, finished };

struct Thread {
  State state;
  Fiber *fiber;
  int line;
  uint64_t value;
};

Thread threads[max_threads];
int now, started, warp_end;
void (*thread_body)(void *);
Exchange exchanged;

void become(int thread) {
  now = thread;
  if (blockDim.y * blockDim.z == 1) threadIdx = {uint32_t(thread), 0, 0};
  else threadIdx = {thread % blockDim.x, thread / blockDim.x % blockDim.y, thread / blockDim.x / blockDim.y};
}

void run_unstarted(void *closure) {
  while (started < warp_end) {
    become(started++);
    thread_body(closure);
    threads[now].state = State::finished;
  }
}

void wait_in(State state) {
  threads[now].state = state;
  suspend();
}

// Releases the lanes that wait at the earliest line, which lets a diverged warp join up again. False if none waits.
bool complete_warp_operation(Thread *first, Thread *end) {
  int line = INT32_MAX;
  for (Thread *thread = first; thread < end; ++thread)
    if (thread->state == State::in_warp_operation) line = min(line, thread->line);
  exchanged.active = 0;
  for (Thread *thread = first; thread < end; ++thread)
    if (thread->state == State::in_warp_operation && thread->line == line) {
      exchanged.values[thread - first] = thread->value;
      exchanged.active |= 1u << (thread - first);
      thread->state = State::ready;
    }
  return exchanged.active;
}

// Runs a warp until each of its threads has finished or reached the barrier. True if any is at the barrier.
bool run_warp(int first, void *closure) {
  while (started < warp_end) {
    Fiber *fiber = spawn(Stack::thread, run_unstarted, closure);
    if (resume(fiber)) threads[now].fiber = fiber;
  }
  do {
    for (int thread = first; thread < warp_end; ++thread)
      if (threads[thread].state == State::ready) become(thread), resume(threads[thread].fiber);
  } while (complete_warp_operation(threads + first, threads + warp_end));
  bool waiting = false;
  for (Thread *thread = threads + first; thread < threads + warp_end; ++thread)
    if (thread->state == State::at_barrier) thread->state = State::ready, waiting = true;
  return waiting;
}

template <class T> uint64_t fold_lanes(Fold how, const Exchange &lanes) {
  T values[warp_lanes];
  int count = 0;
  for (int lane = 0; lane < warp_lanes; ++lane)
    if (lanes.active >> lane & 1) values[count++] = from_word<T>(lanes.values[lane]);
  for (int step = 1; step < count; step *= 2)
    for (int i = 0; i + step < count; i += 2 * step)
      values[i] = how == Fold::add   ? T(values[i] + values[i + step])
                  : how == Fold::max ? max(values[i], values[i + step])
                                     : min(values[i], values[i + step]);
  return to_word(values[0]);
}

}  // namespace

void run_threads(cce::dim3 shape, void (*body)(void *), void *closure, int64_t closure_bytes) {
  int64_t count = int64_t(shape.x) * shape.y * shape.z;
  check_field("the number of SIMT threads", count, max_threads);
  if (const OnChip &ub = setup.memories[int(Memory::UB)]; ub.allocated > setup.simt_capacity)
    fail("capacity", ub.name, "the kernel allocates %ld bytes of UB (%s), and SIMT code leaves it %ld", ub.allocated,
         ub.buffers, setup.simt_capacity);
  Operation call(Function::simt, EMU_CALLER);
  blockDim = shape, blockIdx = {uint32_t(core->block), 0, 0};
  thread_body = body, started = 0;
  core->in_threads = true;
  for (bool waiting = true; waiting;) {
    waiting = false;
    for (int first = 0; first < count; first += warp_lanes) {
      warp_end = min(first + warp_lanes, count);
      waiting |= run_warp(first, closure);
    }
  }
  core->in_threads = false;
}

const Exchange &exchange(uint64_t value, int line) {
  threads[now].value = value;
  threads[now].line = line;
  wait_in(State::in_warp_operation);
  return exchanged;
}

uint64_t shuffle(uint64_t value, int source, int width, int line) {
  const Exchange &lanes = exchange(value, line);
  bool reachable =
      source >= 0 && source < warp_lanes && source / width == laneid() / width && lanes.active >> source & 1;
  return reachable ? lanes.values[source] : value;
}

uint64_t fold(Fold how, Type type, uint64_t value, int line) {
  static uint64_t result;
  const Exchange &lanes = exchange(value, line);
  if (laneid() != __builtin_ctz(lanes.active)) return result;  // the first lane to resume has worked it out
  switch (type) {
    case Type::f32: return result = fold_lanes<float>(how, lanes);
    case Type::f16: return result = fold_lanes<half>(how, lanes);
    case Type::s32: return result = fold_lanes<int32_t>(how, lanes);
    case Type::u32: return result = fold_lanes<uint32_t>(how, lanes);
    default: not_modelled("a warp reduction of this type");
  }
}

uint32_t ballot(bool vote, int line) {
  const Exchange &lanes = exchange(vote, line);
  uint32_t votes = 0;
  for (int lane = 0; lane < warp_lanes; ++lane) votes |= uint32_t(lanes.values[lane] & 1) << lane;
  return votes & lanes.active;
}

}  // namespace emu

void asc_syncthreads() { emu::wait_in(emu::State::at_barrier); }
int laneid() { return emu::now % emu::warp_lanes; }
