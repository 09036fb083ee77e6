// Declarations of on-chip memory, printing and assertions.
#include <cstdarg>
#include <cstdio>
#include <cstring>

#include "core/contents.h"
#include "core/order.h"

namespace emu {

namespace {
// TileLang prints an assertion's message and then asserts false, so the message is held back for the finding.
constexpr char assertion_prefix[] = "Device assert failed: ";
thread_local char assertion[1024];
}  // namespace

Unit unit_now() { return core->unit; }

void *claim(Memory memory) {
  check_capacity(memory);
  Core *owner = core_of(core->block, Unit::cube);  // it holds SS for the whole block
  if (memory == Memory::SS && owner) return owner->memory[int(memory)];
  return memory == Memory::UB ? core->memory[int(memory)] : nullptr;
}

void print(const char *format, ...) {
  if (contents::replaying()) return;
  va_list values;
  va_start(values, format);
  if (strncmp(format, assertion_prefix, sizeof assertion_prefix - 1)) vprintf(format, values);
  else snprintf(assertion, sizeof assertion, ": %s", va_arg(values, const char *));
  va_end(values);
}

[[noreturn]] void fail_assertion() {
  char message[sizeof assertion];
  strcpy(message, assertion);
  assertion[0] = 0;
  fail("assertion", nullptr, "a device assertion failed%s", message);
}

}  // namespace emu

int64_t asc_get_sub_block_id() {
  emu::order::tell_apart();
  return emu::core->unit == emu::Unit::vector1;
}
