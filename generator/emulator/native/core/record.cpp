// Each block writes only its own entry, so blocks can finish on any thread and in any order.
#include "core/record.h"

#include <algorithm>
#include <atomic>
#include <string>
#include <vector>

#include "core/order.h"
#include "core/report.h"

namespace emu::record {

struct GridState {
  std::vector<std::string> blocks;
  std::atomic<int64_t> moved[max_buffers][2];
};

namespace {

#define EMU_QUOTED(name) #name,
const char *const route_names[] = {EMU_ROUTES(EMU_QUOTED)};

std::string describe(const Core &finished) {
  char item[96];
  snprintf(item, sizeof item, "[%ld,\"%s\",[", finished.block, name_of(finished.unit));
  std::string text = item;
  for (int route = 0; route < int(Route::count); ++route)
    if (const Work &work = finished.work[route]; work.instructions) {
      snprintf(item, sizeof item, "[\"%s\",%ld,%ld]", route_names[route], work.instructions, work.amount);
      text.append(text.back() == '[' ? "" : ",").append(item);
    }
  return text + "]]";
}

}  // namespace

void start_grid() {
  grid.record = make_for_grid<GridState>();
  grid.record->blocks.resize(grid.blocks);
}

void finish_block(Block &block) {
  std::string &text = grid.record->blocks[block.index];
  for (const Core *member : block.cores)
    if (member) text.append(text.empty() ? "" : ",").append(describe(*member));
  for (int index = 0; index < setup.buffer_count; ++index)
    for (int access : {0, 1}) grid.record->moved[index][access] += block.moved[index][access];
}

void write_grid(FILE *json) {
  fprintf(json, "{\"blocks\":%ld,\"cores\":[", grid.blocks);
  for (int64_t block = 0; block < grid.blocks; ++block)
    fprintf(json, "%s%s", block ? "," : "", grid.record->blocks[block].c_str());
  int64_t first_touch = 0;
  for (int index = 0; index < setup.buffer_count; ++index)
    for (int64_t moved : grid.record->moved[index]) first_touch += std::min(moved, setup.buffers[index].bytes);
  fprintf(json, "],\"first_touch_bytes\":%ld,\"written\":", first_touch);
  order::write_written(json);
  fputc('}', json);
}

}  // namespace emu::record
