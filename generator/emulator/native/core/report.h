// The boundary with Python: runs a launcher, and writes what happened as JSON.
#pragma once

#include "core/machine.h"

// The linker's bounds of this library. Unless hidden, they would resolve to the Python executable's.
extern "C" [[gnu::visibility("hidden")]] char __ehdr_start[], _end[];

namespace emu {

inline bool in_library(uint64_t address) { return address >= uint64_t(__ehdr_start) && address < uint64_t(_end); }

const char *name_of(Unit unit);
const char *name_of(Pipe pipe);
// A site as addr2line takes it: the call's own address, counted from the start of the library.
uint64_t address_of(Site site);

void report_grid();
// Destroys what was made for the grid.
void release_grid();

// The text lasts until the next call.
const char *run_launcher(const Setup &given, void (*launcher)(void *), void *arguments);

}  // namespace emu
