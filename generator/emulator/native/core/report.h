// The boundary with Python: runs a launcher, and writes what happened as JSON.
#pragma once

#include "core/machine.h"

namespace emu {

const char *name_of(Unit unit);
const char *name_of(Pipe pipe);
// A site as addr2line takes it: the call's own address, counted from the start of the library.
uint64_t address_of(Site site);

void report_grid();

// The text lasts until the next call.
const char *run_launcher(const Setup &given, void (*launcher)(void *), void *arguments);

}  // namespace emu
