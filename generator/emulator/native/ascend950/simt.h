// SIMT threads: launching them, barriers, warp operations and atomics.
#pragma once

#include "ascend950/maths.h"
#include "core/order.h"
#include "core/threads.h"

namespace cce {
struct dim3 {
  uint32_t x, y, z;
  constexpr dim3(uint32_t x = 1, uint32_t y = 1, uint32_t z = 1) : x(x), y(y), z(z) {}
};
}  // namespace cce

#define blockIdx cce::dim3(emu::block_now(), 0, 0)
#define blockDim cce::dim3(emu::thread_extent(0), emu::thread_extent(1), emu::thread_extent(2))
#define threadIdx cce::dim3(emu::thread_coordinate(0), emu::thread_coordinate(1), emu::thread_coordinate(2))

EMU_INLINE void asc_syncthreads(int line = __builtin_LINE()) { emu::jump(emu::wait_at_barrier(line)); }
EMU_INLINE int laneid() { return emu::thread_now() % unsigned(emu::warp_lanes); }

namespace emu {

void run_simt(cce::dim3 shape, void (*body)(void *), void *closure);

template <class T> uint64_t to_word(T value) {
  uint64_t word = 0;
  __builtin_memcpy(&word, &value, sizeof value);
  return word;
}

template <class T> T from_word(uint64_t word) {
  T value;
  __builtin_memcpy((void *)&value, &word, sizeof value);
  return value;
}

// Each of these follows a wait for the warp.
// A lane that asks for one outside its group, or for an inactive one, gets its own value.
uint64_t shuffled(uint64_t own, int source, int width);
enum class Fold { add, max, min };
uint64_t folded(Fold how, Type type);
uint32_t votes();

EMU_INLINE uint64_t shuffle(uint64_t value, int source, int width, int line) {
  return jump(wait_for_warp(value, line)), shuffled(value, source, width);
}
EMU_INLINE uint64_t fold(Fold how, Type type, uint64_t value, int line) {
  return jump(wait_for_warp(value, line)), folded(how, type);
}
EMU_INLINE uint32_t ballot(bool vote, int line) { return jump(wait_for_warp(vote, line)), votes(); }

}  // namespace emu

template <auto function, class... Arguments> void asc_vf_call(cce::dim3 shape, Arguments... arguments) {
  auto body = [=]() EMU_UNCHECKED { function(arguments...); };
  emu::run_simt(shape, emu::call_closure<decltype(body)>, &body);
}

#define EMU_SHUFFLE(name, source)                                                                        \
  template <class T> T name(T value, int by, int width = emu::warp_lanes, int line = __builtin_LINE()) { \
    return emu::from_word<T>(emu::shuffle(emu::to_word(value), source, width, line));                    \
  }
EMU_SHUFFLE(asc_shfl, laneid() / width * width + (by & (width - 1)))
EMU_SHUFFLE(asc_shfl_up, laneid() - by)
EMU_SHUFFLE(asc_shfl_down, laneid() + by)
EMU_SHUFFLE(asc_shfl_xor, laneid() ^ by)

#define EMU_FOLD(how)                                                                                \
  template <class T> T asc_reduce_##how(T value, int line = __builtin_LINE()) {                      \
    return emu::from_word<T>(emu::fold(emu::Fold::how, emu::type_of<T>, emu::to_word(value), line)); \
  }
EMU_FOLD(add)
EMU_FOLD(max)
EMU_FOLD(min)

inline uint32_t asc_ballot(bool vote, int line = __builtin_LINE()) { return emu::ballot(vote, line); }
inline uint32_t asc_activemask(int line = __builtin_LINE()) { return emu::ballot(true, line); }
inline int asc_any(bool vote, int line = __builtin_LINE()) { return emu::ballot(vote, line) != 0; }
inline int asc_all(bool vote, int line = __builtin_LINE()) { return emu::ballot(!vote, line) == 0; }

namespace cooperative_groups {
struct coalesced_threads {
  void sync(int line = __builtin_LINE()) const { emu::jump(emu::wait_for_warp(0, line)); }
};
}  // namespace cooperative_groups

// A kernel that uses these runs one thread at a time, so a plain update is atomic.
#define EMU_ATOMIC(name, update)                                         \
  template <class T> T name(T *address, std::type_identity_t<T> value) { \
    emu::order::Accessing how(emu::order::Manner::atomic);               \
    T old = *address;                                                    \
    *address = update;                                                   \
    return old;                                                          \
  }
EMU_ATOMIC(asc_atomic_add, old + value)
EMU_ATOMIC(asc_atomic_max, max(old, value))
EMU_ATOMIC(asc_atomic_min, min(old, value))
