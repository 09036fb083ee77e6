// Signal handlers belong to the process, and the place that they jump back to belongs to the thread.
#include "core/traps.h"

#include <atomic>
#include <csetjmp>
#include <csignal>
#include <utility>

#include "core/worker.h"

namespace emu {
namespace {

constexpr int traps[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT};

struct Landing {
  jmp_buf place;
  std::string finding;
  int traps;
};

thread_local Landing *landing;
struct sigaction previous[NSIG];
std::atomic<bool> was_interrupted;

const char *describe(int signal, uint64_t address) {
  if (signal == SIGFPE) return "an integer division by zero";
  if (signal != SIGSEGV && signal != SIGBUS) return "an instruction that stops the core";
  if (worker && address - uint64_t(worker->stacks.begin) < uint64_t(worker->stacks.bytes))
    return "a stack overflow, from recursion or from large local arrays";
  return "an access to an invalid address";
}

void on_trap(int signal, siginfo_t *details, void *) {
  // Another thread's fault is not ours: it recurs under the handler that was there before.
  if (!landing) return void(sigaction(signal, &previous[signal], nullptr));
  core = worker ? worker->running : nullptr;  // the C library, if the trap was there, has its own use for the register
  thread_local const char *cause;
  if (!landing->traps++) cause = describe(signal, uint64_t(details->si_addr));
  fail("crash", nullptr, "%s", cause);
}

// Python's own handler then raises KeyboardInterrupt as soon as the launch returns.
void on_interrupt(int signal) {
  was_interrupted = true;
  previous[signal].sa_handler(signal);
}

bool has_plain_handler(const struct sigaction &action) {
  return !(action.sa_flags & SA_SIGINFO) && action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
}

}  // namespace

Traps::Traps() {
  struct sigaction trap = {}, interrupt = {};
  trap.sa_sigaction = on_trap;
  trap.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER;
  for (int signal : traps) sigaction(signal, &trap, &previous[signal]);
  was_interrupted = false;
  interrupt.sa_handler = on_interrupt;
  interrupt.sa_flags = SA_ONSTACK;
  sigaction(SIGINT, nullptr, &previous[SIGINT]);
  if (has_plain_handler(previous[SIGINT])) sigaction(SIGINT, &interrupt, nullptr);
}

Traps::~Traps() {
  for (int signal : traps) sigaction(signal, &previous[signal], nullptr);
  sigaction(SIGINT, &previous[SIGINT], nullptr);
}

bool interrupted() { return was_interrupted; }
bool trapped_twice() { return landing->traps > 1; }

std::string attempt(void (*task)(void *), void *argument) {
  char handler_stack[128 << 10];
  stack_t stack = {.ss_sp = handler_stack, .ss_flags = 0, .ss_size = sizeof handler_stack}, outer_stack;
  sigaltstack(&stack, &outer_stack);
  Landing here = {}, *const outer = std::exchange(landing, &here);
  // The caller may be code that keeps its own values in these registers.
  Core *const callers_core = core;
  const uint64_t callers_effort = effort;
  core = nullptr;
  if (!_setjmp(here.place)) task(argument);
  landing = outer;
  sigaltstack(&outer_stack, nullptr);
  core = callers_core, effort = callers_effort;
  return here.finding;
}

void give_up(const char *finding) {
  landing->finding = finding;
  _longjmp(landing->place, 1);
}

}  // namespace emu
