// Inside a SIMD function, loads and stores of UB keep their order only where a barrier or a register links them.
#pragma once

#include "core/machine.h"

namespace emu::fences {

enum Stream { vector_load, vector_store, scalar_load, scalar_store, stream_count };

inline bool watching() { return core->operation && core->operation->function == Function::simd && !setup.walking; }

void start_function();
// Each set has a bit for each Stream.
void barrier(int earlier, int later);
// A sample is a register's first bytes, by which a store is seen to pass on what was loaded.
void load(Stream stream, int64_t offset, int64_t bytes, uint64_t sample = 0);
// Call it before the bytes change. `value` is what they will hold, or null.
void store(Stream stream, int64_t offset, int64_t bytes, uint64_t sample = 0, const void *value = nullptr);
// Says that what follows may depend on every load so far, by way of an index or a predicate.
void use_loads();

inline void scalar(int64_t offset, int64_t bytes, Access access) {
  if (watching()) access == Access::read ? load(scalar_load, offset, bytes) : store(scalar_store, offset, bytes);
}

}  // namespace emu::fences
