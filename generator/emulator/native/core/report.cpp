// A finding or a hardware trap jumps back to run_launcher, with the return addresses that lead to the kernel's line.
#include "core/report.h"

#include <pthread.h>
#include <unwind.h>

#include <csignal>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>

#include "core/fiber.h"
#include "core/record.h"

namespace emu {

Setup setup;

namespace {

const char *const pipe_names[] = {"S", "V", "M", "MTE1", "MTE2", "MTE3", "FIX"};
const char *const unit_names[] = {"AIC", "AIV 0", "AIV 1"};
constexpr int traps[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL};

FILE *json;
char *text;
size_t text_bytes;
const char *separator;  // before the next item of the innermost open list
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

const char *name_of(Unit unit) { return unit_names[int(unit)]; }
const char *name_of(Pipe pipe) { return pipe_names[int(pipe)]; }
uint64_t address_of(Site site) { return in_library(uint64_t(site)) ? uint64_t(site) - 1 - uint64_t(__ehdr_start) : 0; }

void report_grid() {
  fputs(separator, json);
  record::write_grid(json);
  separator = ",";
}

void fail(const Fault &fault) {
  fputs("],\"fault\":{", json);
  write_string("kind", fault.kind);
  write_string("hazard", fault.hazard);
  write_string("message", fault.message);
  write_string("buffer", fault.buffer);
  if (core) fprintf(json, "\"core\":\"%s of block %ld\",", name_of(core->unit), core->block);
  fprintf(json, "\"begin\":%ld,\"end\":%ld,\"sides\":[", fault.begin, fault.end);
  for (const Side *side = fault.sides; side < fault.sides + fault.side_count; ++side)
    fprintf(json, "%s{\"block\":%ld,\"unit\":\"%s\",\"pipe\":\"%s\",\"access\":\"%s\",\"site\":%lu}",
            side == fault.sides ? "" : ",", side->block, name_of(side->unit), name_of(side->pipe),
            side->access == Access::read ? "read" : "write", address_of(side->site));
  fputs("],\"frames\":[", json);
  separator = "";
  int depth = 0;
  _Unwind_Backtrace(write_frame, &depth);
  fputs("]}}", json);
  _longjmp(on_finding, 1);
}

void fail(const char *kind, const char *buffer, const char *format, ...) {
  char message[1024];
  va_list values;
  va_start(values, format);
  vsnprintf(message, sizeof message, format, values);
  va_end(values);
  fail({.kind = kind, .message = message, .buffer = buffer});
}

void not_modelled(const char *what) { fail("not_modelled", nullptr, "the emulator does not model %s", what); }

const char *run_launcher(const Setup &given, void (*launcher)(void *), void *arguments) {
  Core *const callers_register = core;
  core = nullptr;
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
  close_arena();
  fclose(json);
  fflush(stdout);
  core = callers_register;
  return text;
}

}  // namespace emu
