// ucontext only starts a fiber: it makes system calls, so later switches use _setjmp and _longjmp.
#include "core/fiber.h"

#include <sys/mman.h>
#include <ucontext.h>

#include <vector>

#include "core/machine.h"

namespace emu {

uint64_t stacks_begin, stacks_end;

namespace {

constexpr int64_t guard_bytes = 64 << 10;  // a whole page on every Arm kernel too
constexpr int64_t region_bytes = 512 << 20;
constexpr int64_t stack_bytes[] = {2 << 20, 64 << 10};

struct Region {
  uint8_t *begin;
  int64_t used;

  void open() {
    void *mapped = mmap(nullptr, region_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (mapped == MAP_FAILED) fail("memory", nullptr, "there is no memory left for the emulated cores");
    *this = {static_cast<uint8_t *>(mapped), 0};
  }

  void close() {
    if (begin) munmap(begin, region_bytes);
    begin = nullptr;
  }

  uint8_t *take(int64_t bytes) {
    uint8_t *start = begin + used + guard_bytes;
    bytes = (bytes + guard_bytes - 1) / guard_bytes * guard_bytes;
    used += guard_bytes + bytes;
    if (used > region_bytes || mprotect(start, bytes, PROT_READ | PROT_WRITE))
      fail("memory", nullptr, "there is no memory left for the emulated cores");
    return start;
  }
};

Region stacks, heap;
std::vector<std::pair<void *, void (*)(void *)>> owned;
Fiber *running, *idle[int(Stack::count)];

void serve() {
  for (;;) {
    suspend();
    running->task(running->argument);
    running->task = nullptr;
  }
}

Fiber *create(Stack stack) {
  int64_t room = stack_bytes[int(stack)] - 1024;
  static_assert(sizeof(Fiber) <= 1024);
  uint8_t *bottom = stacks.take(stack_bytes[int(stack)]);
  ucontext_t context;
  getcontext(&context);
  context.uc_stack = {.ss_sp = bottom, .ss_flags = 0, .ss_size = size_t(room)};
  context.uc_link = nullptr;
  makecontext(&context, serve, 0);

  Fiber *const parent = running, *const fiber = reinterpret_cast<Fiber *>(bottom + room);
  fiber->stack = stack;
  running = fiber;
  if (!_setjmp(fiber->caller)) setcontext(&context);
  running = parent;
  return fiber;
}

}  // namespace

Fiber *spawn(Stack stack, void (*task)(void *), void *argument) {
  Fiber *fiber = idle[int(stack)] ? idle[int(stack)] : create(stack);
  idle[int(stack)] = fiber->next_idle;
  fiber->task = task;
  fiber->argument = argument;
  return fiber;
}

bool resume(Fiber *fiber) {
  Fiber *const parent = running;
  running = fiber;
  fiber->core = core;
  if (!_setjmp(fiber->caller)) _longjmp(fiber->self, 1);
  running = parent;
  if (fiber->task) return true;
  fiber->next_idle = idle[int(fiber->stack)];
  idle[int(fiber->stack)] = fiber;
  return false;
}

void suspend() {
  if (!_setjmp(running->self)) _longjmp(running->caller, 1);
  core = running->core;
}

void open_arena() {
  stacks.open();
  heap.open();
  stacks_begin = uint64_t(stacks.begin);
  stacks_end = stacks_begin + region_bytes;
}

void destroy_with_grid(void *object, void (*destroy)(void *)) { owned.push_back({object, destroy}); }

void close_arena() {
  for (; !owned.empty(); owned.pop_back()) owned.back().second(owned.back().first);
  stacks.close();
  heap.close();
  running = idle[int(Stack::core)] = idle[int(Stack::thread)] = nullptr;
}

uint8_t *borrow(int64_t bytes) { return heap.take(bytes); }

}  // namespace emu
