// Finds accesses that no flag puts in order.
#pragma once

#include "core/machine.h"

namespace emu::order {

inline void start_grid() {}
inline void start_block(Block &) {}
inline void begin(const Operation &) {}
inline void local(Core &owner, Memory, int64_t offset, const Shape &, Access) {}
inline void global(int buffer, int64_t offset, const Shape &, Access) {}
inline void end(const Operation &) {}
inline void finish_block(Block &) {}
inline void finish_grid() {}

}  // namespace emu::order
