// Finds reads of memory that nothing wrote.
#pragma once

#include "core/machine.h"

namespace emu::contents {

inline void start_block(Block &) {}
inline void begin(const Operation &) {}
inline void local(Core &owner, Memory, int64_t offset, const Shape &, Access) {}
inline void global(int buffer, int64_t offset, const Shape &, Access) {}
inline void end(const Operation &) {}

}  // namespace emu::contents
