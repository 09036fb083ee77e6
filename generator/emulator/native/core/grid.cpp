// Shares a grid's blocks among host threads. Blocks start in order and the lowest one's finding is reported, so the
// outcome is the one that a single thread would give. Blocks that may depend on each other do get a single thread.
#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <mutex>

#include "core/contents.h"
#include "core/order.h"
#include "core/record.h"
#include "core/report.h"
#include "core/traps.h"
#include "core/worker.h"

namespace emu {

Grid grid;

namespace {

using Clock = std::chrono::steady_clock;
constexpr auto short_launch = std::chrono::milliseconds(1);  // over before more threads would pay for themselves

struct Team {
  void (*body)(void *);
  void *closure;
  int64_t wanted;  // helpers that have yet to be started
  Clock::time_point start = Clock::now();
  pthread_t leader = pthread_self();
  std::vector<pthread_t> helpers;
  std::atomic<int64_t> next = 0, failed_block = INT64_MAX;
  std::string finding;  // of that block
};

Team *team;
std::mutex guard;  // of the team's finding, and of `owned`
std::vector<std::pair<void *, void (*)(void *)>> owned;

void run_blocks(void *) {
  worker = new Worker(setup.blocks_interact ? grid.resident : 1);
  destroy_with_grid(worker, [](void *made) { delete static_cast<Worker *>(made); });
  worker->run();
}

void *work(void *) {
  std::string finding = attempt(run_blocks, nullptr);
  int64_t block = worker ? worker->block : -1;
  worker = nullptr;
  std::lock_guard lock(guard);
  if (!finding.empty() && block < team->failed_block) team->failed_block = block, team->finding = finding;
  return nullptr;
}

void hire() {
  for (pthread_t helper; team->wanted > 0 && team->next < grid.blocks; --team->wanted)
    if (!pthread_create(&helper, nullptr, work, nullptr)) team->helpers.push_back(helper);
}

}  // namespace

int64_t next_block() { return contents::block_at_turn(team->next++); }
void run_kernel() { team->body(team->closure); }

void checkpoint(int64_t block) {
  if (interrupted()) fail("environment", nullptr, "the launch was interrupted");
  if (block > team->failed_block) fail("internal", nullptr, "an earlier block has the finding");
  if (pthread_equal(pthread_self(), team->leader) && team->wanted > 0 && Clock::now() - team->start > short_launch)
    hire();
}

Core *core_of(int64_t block, Unit unit) { return core->home->cores[int(unit)]; }

bool await(const Flag &flag, int64_t signals) {
  worker->note_progress();  // whatever this core did on its way here may have released another
  while (flag.signals < signals)
    if (!worker->wait()) return false;
  return true;
}

void destroy_with_grid(void *object, void (*destroy)(void *)) {
  std::lock_guard lock(guard);
  owned.push_back({object, destroy});
}

void release_grid() {
  for (; !owned.empty(); owned.pop_back()) owned.back().second(owned.back().first);
}

void run_grid(Geometry geometry, int64_t blocks, int64_t ub_bytes, void (*body)(void *), void *closure) {
  check_field("the number of blocks", blocks, 65535);
  grid = {geometry, blocks, setup.cube_cores * (geometry == Geometry::vector ? 2 : 1)};
  setup.memories[int(Memory::UB)].allocated = (ub_bytes + 31) / 32 * 32;  // copies pad to whole blocks
  team = make_for_grid<Team>();
  team->body = body, team->closure = closure;
  bool alone = setup.blocks_interact || setup.walking || contents::replaying();
  team->wanted = alone ? 0 : std::min(setup.threads, blocks) - 1;
  order::start_grid();
  contents::start_grid();
  record::start_grid();
  work(nullptr);
  for (pthread_t helper : team->helpers) pthread_join(helper, nullptr);
  if (!team->finding.empty()) give_up(team->finding.c_str());
  if (!contents::replaying()) order::finish_grid(), report_grid();
  release_grid();
}

}  // namespace emu
