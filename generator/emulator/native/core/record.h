// Records what each core issued, for the time estimate.
#pragma once

#include <cstdio>

#include "core/machine.h"

namespace emu::record {

struct Sent {
  int64_t block;
  Unit unit;
  int64_t number;  // how many signals the core made before this one
};

void start_grid();
inline void start_block(Block &) {}
inline void operation(const Operation &) {}
inline void signal(Pipe) {}
inline void wait(Pipe, Sent) {}
inline void barrier(Pipe) {}
void finish_block(Block &block);
// Writes a finished grid as kernel.py's Grid.
void write_grid(FILE *json);

}  // namespace emu::record
