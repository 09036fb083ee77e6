// Watches what memory holds: which bytes were written (contents.cpp), and whose they are (neighbours.h).
#pragma once

#include "core/machine.h"

namespace emu::contents {

// One block's reads of unwritten bytes, and how much it copied out. Blocks with equal tallies are taken to be alike.
struct Tally {
  int64_t on_chip, global, stored;
};

// Reading unwritten bytes is legal while no result depends on them, which unwritten.py tests by replaying a block
// with other values in their place. It owns this struct. A replay leaves global memory as it found it.
struct Trial {
  Tally *tallies;  // by block
  int64_t blocks;  // how many tallies are in use
  bool replaying;
  uint8_t fill;
  int64_t block;    // the only one to run, or -1 for all
  int64_t filled;   // how many reads of unwritten bytes, from the first, find `fill` rather than poison
  int64_t blamed;   // the read, counting from 1, that ends the replay with a finding
  int64_t reads;    // how many there were
  uint64_t digest;  // of what the replay wrote to global memory
};

inline bool replaying() { return setup.trial && setup.trial->replaying; }

// A number past the grid's last block says that none is left.
inline int64_t block_at_turn(int64_t turn) {
  if (!replaying() || setup.trial->block < 0) return turn;
  return turn ? grid.blocks : setup.trial->block;
}

void start_grid();
void start_block(Block &block);
void begin(const Operation &operation);
void local(Core &owner, Memory memory, int64_t offset, const Shape &shape, Access access);
void global(int buffer, int64_t offset, const Shape &shape, Access access);
void finish_launch();

}  // namespace emu::contents
