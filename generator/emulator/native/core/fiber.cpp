// A SIMT reduction switches fibers a dozen times for each thread, so the switch is a few instructions of our own.
#include "core/fiber.h"

#include <sys/mman.h>

#include <cstring>

#include "core/machine.h"

// It ends in a jump, which the processor predicts. A return would be expected to go where the last call came from.
#ifdef __x86_64__
constexpr int fresh_words = 6, entry_word = 4;
asm(R"(
  .pushsection .text
  .globl emu_jump
  .hidden emu_jump
  .p2align 4
emu_jump:
  push %rbp; push %rbx; push %r12; push %r13
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  pop %r13; pop %r12; pop %rbx; pop %rbp
  pop %rax
  jmp *%rax
  .popsection
)");
#else
constexpr int fresh_words = 18, entry_word = 1;
asm(R"(
  .pushsection .text
  .globl emu_jump
  .hidden emu_jump
  .p2align 4
emu_jump:
  stp x29, x30, [sp, -144]!
  stp x19, x20, [sp, 16]; stp x21, x22, [sp, 32]; stp x23, x24, [sp, 48]; stp x25, x26, [sp, 64]
  stp d8, d9, [sp, 80]; stp d10, d11, [sp, 96]; stp d12, d13, [sp, 112]; stp d14, d15, [sp, 128]
  mov x16, sp
  str x16, [x0]
  mov sp, x1
  ldp x19, x20, [sp, 16]; ldp x21, x22, [sp, 32]; ldp x23, x24, [sp, 48]; ldp x25, x26, [sp, 64]
  ldp d8, d9, [sp, 80]; ldp d10, d11, [sp, 96]; ldp d12, d13, [sp, 112]; ldp d14, d15, [sp, 128]
  ldp x29, x16, [sp], 144
  mov x30, xzr
  br x16
  .popsection
)");
#endif

namespace emu {
namespace {

[[noreturn]] void refuse() { fail("memory", nullptr, "there is no memory left for the emulated cores"); }

uint8_t *reserve(int64_t bytes) {
  void *mapped = mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapped == MAP_FAILED) refuse();
  return static_cast<uint8_t *>(mapped);
}

}  // namespace

// The entry's own return address is null, which ends a backtrace.
Fiber new_fiber(uint8_t *stack_top, void (*entry)()) {
  uint64_t *words = reinterpret_cast<uint64_t *>(stack_top) - fresh_words;
  memset(words, 0, fresh_words * sizeof *words);
  words[entry_word] = uint64_t(entry);
  return reinterpret_cast<Fiber>(words);
}

Region::Region(int64_t bytes, int64_t margin)
    : begin(reserve(bytes + 2 * margin)), bytes(bytes + 2 * margin), next(begin + margin) {}

Region::~Region() { munmap(begin, bytes); }

uint8_t *Region::take(int64_t wanted) {
  uint8_t *piece = next + guard_bytes;
  next += room_for(wanted);
  if (next > begin + bytes || mprotect(piece, next - piece, PROT_READ | PROT_WRITE)) refuse();
  return piece;
}

}  // namespace emu
