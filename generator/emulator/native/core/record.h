// Records what each core issued, in order, for the time estimate.
#pragma once

#include <cstdio>

#include "core/machine.h"

namespace emu::record {

struct Sent {
  int64_t block;
  Unit unit;
  int flag;        // numbered in the order of the sender's first signals
  int64_t number;  // how many times the sender had signalled that flag before
};

void start_grid();
void start_block(Block &block);
// Called as an operation ends. Its work is whatever the core has counted since its last step.
void operation(const Operation &operation);
// `flag` only tells one flag from another. A core takes a flag's signals in order, though it may pass over some.
Sent signal(Pipe pipe, const void *flag);
void wait(Pipe pipe, Sent sent);
// Pipe::count stands for all pipes.
void barrier(Pipe pipe);
// Two pipes can hand over the Cube's accumulator without a flag, so their order is taken from its addresses.
void accumulator(int64_t begin, int64_t end);
void finish_block(Block &block);
// Writes a finished grid as kernel.py's Grid.
void write_grid(FILE *json);

}  // namespace emu::record
