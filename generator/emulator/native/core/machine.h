// What every device API is built on: cores, their memories and flags, the work they issue, and findings.
#pragma once

#include <cstdint>

namespace emu {

enum class Memory { UB, L1, L0A, L0B, L0C, count };
enum class Unit { cube, vector0, vector1, count };
enum class Geometry { vector, cube, mix };  // which units make up a block
enum class Access { read, write };

// A route is a pipe together with what it moves or computes. kernel.py has the same names.
#define EMU_ROUTES(X)                                                                                              \
  X(gm_to_ub)                                                                                                      \
  X(ub_to_gm)                                                                                                      \
  X(ub_to_l1) X(gm_to_l1) X(l1_fill) X(l1_to_l0) X(l0c_to_gm) X(l0c_to_ub) X(cube_8bit) X(cube_16bit) X(cube_hf32) \
      X(cube_float32) X(simd_compute) X(simd_load) X(simd_store) X(simt_gm) X(simt_ub) X(scalar_gm)
#define EMU_ENUMERATOR(name) name,
enum class Route { EMU_ROUTES(EMU_ENUMERATOR) count };

// An argument in global memory.
struct Buffer {
  const char *name;
  uint8_t *begin;
  int64_t bytes;
  bool writable;
};

struct OnChip {
  const char *name;
  const char *buffers;
  int64_t capacity;
  int64_t allocated;
};

constexpr int max_buffers = 255;  // an address's top byte can name any of them

// One call of a launcher, as launch.py fills it in.
struct Setup {
  Buffer buffers[max_buffers];
  int64_t buffer_count;
  OnChip memories[int(Memory::count)];
  int64_t simt_capacity;
  int64_t cube_cores;
};

// `rows` runs of `bytes` bytes, whose starts are `pitch` apart.
struct Shape {
  int64_t bytes;
  int64_t rows = 1;
  int64_t pitch = 0;
  int64_t extent() const { return (rows - 1) * pitch + bytes; }
};

// Both counts only grow: the n-th wait pairs with the n-th signal.
struct Flag {
  int64_t signals;
  int64_t waits;
};

struct Work {
  int64_t instructions;
  int64_t amount;
};

constexpr int flag_count = 512;

struct Core {
  int64_t block;
  Unit unit;
  uint8_t *memory[int(Memory::count)];  // null where this unit has none
  Work work[int(Route::count)];
  Flag flags[flag_count];
  bool in_threads;                  // running SIMT threads rather than its scalar pipe
  alignas(8) uint8_t settings[64];  // the device API's configuration registers, zero at the start
};

struct Grid {
  Geometry geometry;
  int64_t blocks;
  int64_t resident;               // how many blocks the chip holds at once
  int64_t moved[max_buffers][2];  // bytes of each argument, by Access
};

extern Setup setup;
extern Grid grid;
extern Core *core;         // the one that is running; null in host code
extern int64_t block_now;  // core->block, which kernels can read without a checked load

// Ends the launch with a finding. `kind` is one of contract.FailureKind; `buffer` may be null.
[[noreturn, gnu::format(printf, 3, 4)]] void fail(const char *kind, const char *buffer, const char *format, ...);
[[noreturn]] void not_modelled(const char *what);
void check_field(const char *field, int64_t value, int64_t limit);
void check_aligned(const char *what, const char *buffer, int64_t value, int64_t alignment);

// Every access to device memory passes through one of these two, which check it and return where it is on the host.
uint8_t *global_span(const void *address, const Shape &shape, Access access);
uint8_t *local_span(Core &owner, Memory memory, int64_t offset, const Shape &shape, Access access, int64_t alignment);
void check_capacity(Memory memory);

inline void issue(Route route, int64_t amount) {
  Work &work = core->work[int(route)];
  work.instructions += 1;
  work.amount += amount;
}

// For the emulator's own code in a kernel's translation unit, whose loads are not the device's.
#define EMU_UNCHECKED __attribute__((no_sanitize_address))
template <class Closure> EMU_UNCHECKED void call_closure(void *closure) { (*static_cast<Closure *>(closure))(); }

void run_grid(Geometry geometry, int64_t blocks, int64_t ub_bytes, void (*body)(void *), void *closure);
// Null if this grid's blocks have no such unit.
Core *core_of(int64_t block, Unit unit);
// Lets other cores run until `flag` has had `signals` signals. False if no core can ever send them.
bool await(const Flag &flag, int64_t signals);

// An address computed from an argument but outside it carries the argument's number in its top byte. It
// stays harmless until it is used, and cannot then pass for an address in whichever buffer lies next door.
constexpr int tag_shift = 56;

template <int argument, class T> struct Indexed {
  T *base;
  [[gnu::always_inline]] T &operator[](int64_t index) const {
    uint64_t offset = uint64_t(index) * sizeof(T), address = uint64_t(base) + offset;
    if (offset >= uint64_t(setup.buffers[argument].bytes) && (void *)base == setup.buffers[argument].begin)
      address = address << (64 - tag_shift) >> (64 - tag_shift) | uint64_t(argument + 1) << tag_shift;
    return *reinterpret_cast<T *>(address);
  }
};

template <int argument, class T> [[gnu::always_inline]] inline Indexed<argument, T> indexed(T *base) { return {base}; }

}  // namespace emu

// For calls that TileLang's headers need declared whether or not a kernel makes them.
#define EMU_NOT_MODELLED(name) \
  template <class... Arguments> void name(Arguments &&...) { emu::not_modelled(#name); }
