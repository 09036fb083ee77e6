// What warp operations work out once their lanes have met.
#include "ascend950/simt.h"

namespace emu {
namespace {

// Neighbours first, as a tree.
template <class T, class Combine> T fold_values(T *values, int count, Combine combine) {
  for (; count > 1; count = (count + 1) / 2) {
    for (int i = 0; i < count / 2; ++i) values[i] = combine(values[2 * i], values[2 * i + 1]);
    if (count % 2) values[count / 2] = values[count - 1];
  }
  return values[0];
}

template <class T> uint64_t fold_lanes(Fold how, const Exchange &lanes) {
  T values[warp_lanes];
  int count = 0;
  for (uint32_t left = lanes.active; left; left &= left - 1)
    values[count++] = from_word<T>(lanes.values[__builtin_ctz(left)]);
  if (how == Fold::add) return to_word(fold_values(values, count, [](T a, T b) { return T(a + b); }));
  if (how == Fold::max) return to_word(fold_values(values, count, [](T a, T b) { return max(a, b); }));
  return to_word(fold_values(values, count, [](T a, T b) { return min(a, b); }));
}

[[gnu::noinline]] uint64_t fold_as(Type type, Fold how, const Exchange &lanes) {
  switch (type) {
    case Type::f32: return fold_lanes<float>(how, lanes);
    case Type::f16: return fold_lanes<half>(how, lanes);
    case Type::s32: return fold_lanes<int32_t>(how, lanes);
    case Type::u32: return fold_lanes<uint32_t>(how, lanes);
    default: not_modelled("a warp reduction of this type");
  }
}

}  // namespace

void run_simt(cce::dim3 shape, void (*body)(void *), void *closure) {
  int64_t count = int64_t(shape.x) * shape.y * shape.z;
  check_field("the number of SIMT threads", count, max_threads);
  if (const OnChip &ub = setup.memories[int(Memory::UB)]; ub.allocated > setup.simt_capacity)
    fail("capacity", ub.name, "the kernel allocates %ld bytes of UB (%s), and SIMT code leaves it %ld", ub.allocated,
         ub.buffers, setup.simt_capacity);
  Operation call(Function::simt, EMU_CALLER);
  run_threads(count, {shape.x, shape.y, shape.z}, body, closure);
}

uint64_t shuffled(uint64_t own, int source, int width) {
  const Exchange &lanes = exchanged();
  bool reachable = source >= 0 && source < warp_lanes && (source ^ laneid()) < width && lanes.active >> source & 1;
  return reachable ? lanes.values[source] : own;
}

uint64_t folded(Fold how, Type type) {
  Exchange &lanes = exchanged();
  if (!lanes.has_result) lanes.result = fold_as(type, how, lanes), lanes.has_result = true;
  return lanes.result;
}

uint32_t votes() {
  Exchange &lanes = exchanged();
  if (!lanes.has_result) {
    lanes.result = 0, lanes.has_result = true;
    for (int lane = 0; lane < warp_lanes; ++lane) lanes.result |= (lanes.values[lane] & 1) << lane;
  }
  return lanes.result & lanes.active;
}

}  // namespace emu
