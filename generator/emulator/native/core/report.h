// The boundary with Python: runs a launcher, and writes what happened as JSON.
#pragma once

#include "core/machine.h"

namespace emu {

void report_grid_start();
void report_core(const Core &finished);
void report_grid_end();

// The text lasts until the next call.
const char *run_launcher(const Setup &given, void (*launcher)(void *), void *arguments);

}  // namespace emu
