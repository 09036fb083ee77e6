// A finding or a hardware trap jumps back to run_launcher, with the return addresses that lead to the kernel's line.
#include "core/report.h"

#include <pthread.h>
#include <unwind.h>

#include <csignal>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>

#include "core/fiber.h"

namespace emu {

Setup setup;

namespace {

#define EMU_QUOTED(name) #name,
const char *const route_names[] = {EMU_ROUTES(EMU_QUOTED)};
const char *const unit_names[] = {"AIC", "AIV 0", "AIV 1"};
constexpr int traps[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL};

FILE *json;
char *text;
size_t text_bytes;
const char *separator;  // before the next item of the innermost open list
bool in_grid;
jmp_buf on_finding;
pthread_t launching_thread;
struct sigaction previous_actions[NSIG];
stack_t previous_stack;

void write_string(const char *key, const char *value) {
  if (!value) return;
  fprintf(json, "\"%s\":\"", key);
  for (; *value; ++value)
    fprintf(json, *value == '"' || *value == '\\' || uint8_t(*value) < ' ' ? "\\u%04x" : "%c", *value);
  fputs("\",", json);
}

_Unwind_Reason_Code write_frame(_Unwind_Context *frame, void *depth) {
  int at_instruction = 0;  // otherwise the address is the one after a call
  uint64_t address = _Unwind_GetIPInfo(frame, &at_instruction);
  if (in_library(address)) {
    fprintf(json, "%s%lu", separator, address - !at_instruction - uint64_t(__ehdr_start));
    separator = ",";
  }
  return ++*static_cast<int *>(depth) < 32 ? _URC_NO_REASON : _URC_END_OF_STACK;
}

void on_trap(int signal) {
  // Another thread's fault is not ours: it recurs under the handler that was there before.
  if (!pthread_equal(pthread_self(), launching_thread))
    return void(sigaction(signal, &previous_actions[signal], nullptr));
  fail("crash", nullptr, "%s", signal == SIGFPE ? "an integer division by zero" : "an access to an invalid address");
}

void catch_traps() {
  static char handler_stack[256 << 10];
  stack_t stack = {.ss_sp = handler_stack, .ss_flags = 0, .ss_size = sizeof handler_stack};
  struct sigaction action = {};
  action.sa_handler = on_trap;
  action.sa_flags = SA_ONSTACK | SA_NODEFER;
  launching_thread = pthread_self();
  sigaltstack(&stack, &previous_stack);
  for (int signal : traps) sigaction(signal, &action, &previous_actions[signal]);
}

void release_traps() {
  for (int signal : traps) sigaction(signal, &previous_actions[signal], nullptr);
  sigaltstack(&previous_stack, nullptr);
}

}  // namespace

void report_grid_start() {
  fprintf(json, "%s{\"blocks\":%ld,\"cores\":[", separator, grid.blocks);
  separator = "";
  in_grid = true;
}

void report_core(const Core &finished) {
  fprintf(json, "%s[%ld,\"%s\",[", separator, finished.block, unit_names[int(finished.unit)]);
  separator = "";
  for (int route = 0; route < int(Route::count); ++route) {
    const Work &work = finished.work[route];
    if (!work.instructions) continue;
    fprintf(json, "%s[\"%s\",%ld,%ld]", separator, route_names[route], work.instructions, work.amount);
    separator = ",";
  }
  fputs("]]", json);
  separator = ",";
}

void report_grid_end() {
  int64_t first_touch = 0;
  for (int index = 0; index < setup.buffer_count; ++index)
    for (int64_t moved : grid.moved[index])
      first_touch += moved < setup.buffers[index].bytes ? moved : setup.buffers[index].bytes;
  fprintf(json, "],\"first_touch_bytes\":%ld}", first_touch);
  separator = ",";
  in_grid = false;
}

void fail(const char *kind, const char *buffer, const char *format, ...) {
  char message[1024], place[64];
  va_list values;
  va_start(values, format);
  vsnprintf(message, sizeof message, format, values);
  va_end(values);
  if (core) snprintf(place, sizeof place, "%s of block %ld", unit_names[int(core->unit)], core->block);

  if (in_grid) report_grid_end();
  fputs("],\"fault\":{", json);
  write_string("kind", kind);
  write_string("message", message);
  write_string("core", core ? place : nullptr);
  write_string("buffer", buffer);
  fputs("\"frames\":[", json);
  separator = "";
  int depth = 0;
  _Unwind_Backtrace(write_frame, &depth);
  fputs("]}}", json);
  _longjmp(on_finding, 1);
}

void not_modelled(const char *what) { fail("not_modelled", nullptr, "the emulator does not model %s", what); }

const char *run_launcher(const Setup &given, void (*launcher)(void *), void *arguments) {
  free(text);
  json = open_memstream(&text, &text_bytes);
  fputs("{\"grids\":[", json);
  separator = "";
  setup = given;
  catch_traps();
  if (!_setjmp(on_finding)) {
    launcher(arguments);
    fputs("]}", json);
  }
  release_traps();
  core = nullptr;
  close_arena();
  fclose(json);
  fflush(stdout);
  return text;
}

}  // namespace emu
