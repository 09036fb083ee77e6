// Tells an endless loop from a long one. loops.py gives each loop of a kernel a Loop, and shows it its exit tests.
#pragma once

#include <type_traits>

#include "core/machine.h"

namespace emu {

constexpr int max_tests = 4;  // as in loops.py
constexpr uint64_t review_effort = 1 << 16;

// How far apart the two sides of each comparison are that can end a loop.
struct Gaps {
  double of[max_tests];
};

[[gnu::always_inline]] inline Gaps unknown_gaps() {
  return {__builtin_inf(), __builtin_inf(), __builtin_inf(), __builtin_inf()};
}

// What earlier reviews saw of one run of a loop.
struct Pace {
  bool reviewed;
  int stalls;  // reviews since it last made progress
  uint64_t stalled_effort;
  int64_t reach, accesses, scalar_accesses;
  Gaps least;
};

// Ends the launch if the loop hangs. Taking values rather than addresses keeps a Loop out of the access checks.
Pace review(Pace pace, Gaps gaps, uint64_t effort_since);

template <class T> [[gnu::always_inline]] constexpr double position(T value) {
  if constexpr (std::is_pointer_v<T>) return uint64_t(value);
  else if constexpr (requires { double(value); }) return double(value);
  else return 0;
}

struct Loop {
  uint64_t reviewed_at = effort;
  Gaps gaps = unknown_gaps();
  Pace pace;

  [[gnu::always_inline]] Loop() { pace.reviewed = false; }

  [[gnu::always_inline]] void turn(int cost) {
    if (__builtin_expect((effort += cost) - reviewed_at < review_effort, true)) return;
    pace = review(pace, gaps, effort - reviewed_at);
    reviewed_at = effort;
  }
};

// `a < b` is written `a < Test(gap) < b`, which finds its two sides without parsing them.
struct Test {
  double &gap;
};

template <class T> struct HalfTest {
  T left;
  double &gap;
};

#define EMU_TEST(op)                                                                                           \
  template <class A> [[gnu::always_inline]] inline HalfTest<A> operator op(A left, Test test) {                \
    return {left, test.gap};                                                                                   \
  }                                                                                                            \
  template <class A, class B> [[gnu::always_inline]] inline bool operator op(HalfTest<A> test, B right) {      \
    test.gap = position(right) - position(test.left);                                                          \
    if constexpr (std::is_pointer_v<A> != std::is_pointer_v<B>) return position(test.left) op position(right); \
    else return test.left op right;                                                                            \
  }
EMU_TEST(<)
EMU_TEST(<=)
EMU_TEST(>)
EMU_TEST(>=)
EMU_TEST(==)
EMU_TEST(!=)

}  // namespace emu

// Each is a prefix to a statement, and has its own `else` so that it cannot take the kernel's.
#define EMU_LOOP(number)                  \
  if (emu::Loop emu_loop_##number; false) \
    ;                                     \
  else
#define EMU_TURN(number, cost)             \
  if (emu_loop_##number.turn(cost); false) \
    ;                                      \
  else
#define EMU_SPEND(cost)           \
  if (emu::effort += cost; false) \
    ;                             \
  else
#define EMU_GAP(number, test) \
  emu::Test { emu_loop_##number.gaps.of[test] }
