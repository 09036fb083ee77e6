// What build.py appends to a kernel, and what it writes in place of the triple-chevron launch.
#pragma once

#include <type_traits>

#include "core/progress.h"
#include "core/report.h"
#include "core/walk.h"

namespace emu {

template <class... Parameters> struct Launch {
  void (*kernel)(Parameters...);
  Geometry geometry;
  int64_t blocks, ub_bytes;

  void operator()(Parameters... arguments) const {
    auto body = [=, kernel = kernel]() EMU_UNCHECKED { kernel(arguments...); };
    run_grid(geometry, blocks, ub_bytes, call_closure<decltype(body)>, &body);
  }
};

template <class... Parameters>
Launch<Parameters...> launch(void (*kernel)(Parameters...), Geometry geometry, int64_t blocks, int64_t ub_bytes,
                             void *) {
  return {kernel, geometry, blocks, ub_bytes};
}

template <class Function> struct SimdCall {
  template <class... Arguments> [[gnu::always_inline]] void operator()(Arguments... arguments) const {
    auto body = [=]() EMU_UNCHECKED { Function()(arguments...); };
    run_simd(call_closure<decltype(body)>, &body);
  }
};

template <class Function> SimdCall<Function> simd_call(Function) { return {}; }

// One argument of the launcher, which takes whichever member suits its parameter.
struct Argument {
  int64_t integer;
  double real;

  template <class T> operator T() const {
    if constexpr (std::is_pointer_v<T> || std::is_integral_v<T>) return (T)integer;
    else return T(real);
  }
};

template <class... Parameters, class... Taken>
void apply(int (*launcher)(Parameters...), const Argument *next, Taken... taken) {
  if constexpr (sizeof...(Taken) + 1 < sizeof...(Parameters)) apply(launcher, next + 1, taken..., *next);
  else launcher(taken..., nullptr);  // the last parameter is the stream
}

}  // namespace emu

// Stands for a SIMD function's name in a call. The arguments are worked out first, on the scalar pipe.
#define EMU_SIMD(...) emu::simd_call([](auto... arguments) { __VA_ARGS__(arguments...); })

#define EMU_ENTRY(launcher)                                                                                     \
  extern "C" [[gnu::visibility("default")]] const char *emu_launch(const emu::Setup *setup, void *arguments) {  \
    return emu::run_launcher(*setup, [](void *all) { emu::apply(launcher, (emu::Argument *)all); }, arguments); \
  }
