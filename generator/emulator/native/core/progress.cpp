// A loop makes progress while it nears one of its exits or reaches new parts of global memory. One that does neither
// for long enough hangs. All of this counts effort rather than time, so a verdict does not depend on the host.
#include "core/progress.h"

#include <algorithm>
#include <cmath>

#include "core/threads.h"
#include "core/worker.h"

namespace emu {
namespace {

constexpr uint64_t patience = 1 << 30;  // about a second
constexpr int least_stalls = 8;         // however much work one turn is
constexpr double horizon = 0x1p44;      // an exit that is hours of effort away is as good as none
constexpr int largest_crowd = 16;       // cores that poll together share their patience, up to this many

int64_t reach() {
  int64_t bytes = threads_finished();
  for (int buffer = 0; buffer < setup.buffer_count; ++buffer)
    for (const Reach &reached : core->home->reached[buffer]) bytes += reached.bytes();
  return bytes;
}

int64_t issued(Route route) { return core->work[int(route)].instructions; }

// Those that could bring news from another core or thread.
int64_t accesses() {
  return issued(Route::scalar_gm) + issued(Route::gm_to_ub) + issued(Route::simt_gm) + issued(Route::simt_ub);
}

bool nears_an_exit(Gaps &least, const Gaps &gaps, double effort_since) {
  bool nears = false;
  for (int test = 0; test < max_tests; ++test) {
    double gap = std::abs(gaps.of[test]), gain = least.of[test] - gap;
    nears |= gain > 0 && gap / gain * effort_since < horizon;
    if (gain > 0) least.of[test] = gap;
  }
  return nears;
}

// Returns how many cores are polling.
int give_way(const Pace &pace, bool stalled) {
  if (core->in_threads) return stalled && accesses() > pace.accesses ? poll_in_thread() : 1;
  bool polls = stalled ? accesses() > pace.accesses : issued(Route::scalar_gm) > pace.scalar_accesses;
  return polls ? worker->poll() : 1;
}

}  // namespace

Pace review(Pace pace, Gaps gaps, uint64_t effort_since) {
  if (!core) return pace;
  checkpoint(core->block);
  if (!pace.reviewed) pace = {.reviewed = true, .reach = -1, .least = unknown_gaps()};
  pace.stalled_effort += effort_since;
  bool nears = nears_an_exit(pace.least, gaps, pace.stalled_effort), spreads = reach() > pace.reach;
  int crowd = spreads ? 1 : give_way(pace, !nears);
  pace.stalled_effort += effort_since * (std::clamp(crowd, 1, largest_crowd) - 1);
  if (nears || spreads) pace.stalls = pace.stalled_effort = 0;
  else if (++pace.stalls >= least_stalls && pace.stalled_effort > patience)
    fail("hang", nullptr, "this loop does not end: it comes no closer to an exit and reaches no new data");
  pace.reach = reach(), pace.accesses = accesses(), pace.scalar_accesses = issued(Route::scalar_gm);
  return pace;
}

}  // namespace emu
