// Finds two SIMT threads of different warps that use the same bytes of UB with no barrier between them.
// That takes a record for each byte, so only the first calls of each function in the first and last blocks are watched.
#pragma once

#include "core/machine.h"

namespace emu::warps {

void start_function(Site call);
// Only while `core->watching_warps`, and before the access is made.
void access(int64_t offset, int64_t bytes, Access access);
// When every thread has reached a barrier, or the function's end.
void meet();

}  // namespace emu::warps
