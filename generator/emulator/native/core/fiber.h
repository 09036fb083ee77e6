// Cooperative threads of control, for cores and for SIMT threads, and the memory that one launch borrows.
#pragma once

#include <csetjmp>
#include <cstdint>

// The linker's bounds of this library. Unless hidden, they would resolve to the Python executable's.
extern "C" [[gnu::visibility("hidden")]] char __ehdr_start[], _end[];

namespace emu {

enum class Stack { core, thread, count };

struct Fiber {
  jmp_buf self, caller;
  void (*task)(void *);  // null once it has returned
  void *argument;
  Stack stack;
  struct Core *core;
  Fiber *next_idle;
};

Fiber *spawn(Stack stack, void (*task)(void *), void *argument);
// Runs a fiber until it suspends (true) or its task returns (false), which frees it.
bool resume(Fiber *fiber);
void suspend();

void open_arena();
void close_arena();
// Zeroed memory after a guard page, which lasts until the arena closes.
uint8_t *borrow(int64_t bytes);
extern uint64_t stacks_begin, stacks_end;
inline bool on_a_stack(uint64_t address) { return address >= stacks_begin && address < stacks_end; }
inline bool in_library(uint64_t address) { return address >= uint64_t(__ehdr_start) && address < uint64_t(_end); }

}  // namespace emu
