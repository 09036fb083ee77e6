// One host thread's share of a grid: the blocks that it has started, and the memory that they run on.
#pragma once

#include <deque>
#include <vector>

#include "core/fiber.h"
#include "core/machine.h"

namespace emu {

constexpr int units = int(Unit::count);

// The place of a running block. A finished block's goes to the next, so that most kernels stay in the host's cache.
struct Seat {
  enum class State { finished, running, polling };

  Block block;
  Core cores[units];
  uint8_t *stacks[units];
  Fiber fibers[units];
  State states[units];
  uint64_t efforts[units];
};

// grid.cpp hands out the blocks.
int64_t next_block();  // grid.blocks or more when none is left
void run_kernel();
// Where a long launch can take on more host threads, or be abandoned.
void checkpoint(int64_t block);

class Worker {
 public:
  // Up to `resident` blocks run together, and a new one starts only when all of those are stuck.
  explicit Worker(int64_t resident);
  void run();

  // For the running core. False if no core can ever make progress again.
  bool wait();
  void note_progress() { progressed = true; }
  // Lets the others run until they are stuck too. Returns how many cores were polling by then.
  int poll();
  uint8_t *thread_stack(int number);  // its top

  int64_t block = -1;  // the latest to be given a turn
  Core *running = nullptr;
  Region stacks;

 private:
  static void enter();
  void suspend(Seat::State state);
  Seat &take_seat();
  void start(int64_t index);
  bool start_another();
  bool wake_pollers();
  bool advance(Seat &seat);

  const int64_t resident;
  Region memories;
  std::deque<Seat> seats;
  std::vector<Seat *> taken, vacant;
  std::vector<uint8_t *> thread_stacks;
  Seat *current;
  Fiber scheduler;
  int pollers = 0;
  bool progressed = false, deadlocked = false;
};

extern thread_local constinit Worker *worker;  // null in the launcher's own code

}  // namespace emu
