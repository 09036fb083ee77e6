// Leaves a kernel at a finding or a hardware trap, on whichever host thread and stack it was running.
#pragma once

#include <string>

namespace emu {

// While one exists, traps become findings and Ctrl-C is noted.
struct Traps {
  Traps();
  ~Traps();
};

bool interrupted();

// Calls `task`, and returns the finding that ended it, if any. Destructors inside are skipped.
std::string attempt(void (*task)(void *), void *argument);
[[noreturn]] void give_up(const char *finding);
// True after a trap in the code that was describing an earlier one, which a ruined stack can cause.
bool trapped_twice();

}  // namespace emu
