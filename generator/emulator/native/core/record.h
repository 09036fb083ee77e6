// Records what each core issued, for the time estimate.
#pragma once

#include <cstdio>

#include "core/machine.h"

namespace emu::record {

void start_grid();
inline void start_block(Block &) {}
inline void operation(const Operation &) {}
inline void signal(Pipe, const Flag &) {}
inline void wait(Pipe, const Flag &) {}
inline void barrier(Pipe) {}
void finish_block(Block &block);
// Writes a finished grid as kernel.py's Grid.
void write_grid(FILE *json);

}  // namespace emu::record
