// The race check treats a whole function as one operation, so it can be told of the shortcut's accesses at the end.
#include "core/shortcut.h"

#include <algorithm>
#include <utility>

#include "core/contents.h"
#include "core/contents_state.h"
#include "core/order.h"

namespace emu {

void Shortcut::open() {
  if (setup.walking || contents::replaying() || core->watching_warps || !core->memory[int(Memory::UB)]) return;
  if (!core->idle_shortcut) core->idle_shortcut = make_for_grid<Shortcut>();
  Shortcut &shortcut = *(core->shortcut = core->idle_shortcut);
  std::ranges::fill(shortcut.windows, Window());
  shortcut.written = core->contents->written[int(Memory::UB)].data();
  for (Footprint &footprint : shortcut.footprints) {
    footprint.words.resize(core->contents->written[int(Memory::UB)].size());
    footprint.begin = INT64_MAX, footprint.end = 0;
  }
}

void Shortcut::close() {
  if (Shortcut *shortcut = std::exchange(core->shortcut, nullptr))
    for (Access access : {Access::read, Access::write}) shortcut->report(access);
}

void Shortcut::allow(Site site, int64_t offset, Access access) {
  const OnChip &ub = setup.memories[int(Memory::UB)];
  int64_t end = std::min(ub.allocated, ub.capacity);
  if (ub.granules) end = std::min<int64_t>(end, ub.granules[offset / neighbours::granule_bytes].buffer_end);
  window_of(site) = {site, uint32_t(offset), uint32_t(end)};
  Footprint &footprint = footprints[int(access)];
  footprint.begin = std::min(footprint.begin, offset), footprint.end = std::max(footprint.end, end);
}

void Shortcut::report(Access access) {
  Footprint &footprint = footprints[int(access)];
  int64_t begin = 0, end = 0;
  for (int64_t word = footprint.begin / 64; word * 64 < footprint.end; ++word)
    for (uint64_t bits = std::exchange(footprint.words[word], 0), carried; bits; bits &= carried) {
      carried = bits + (bits & -bits);  // clears the lowest run of ones, and sets the bit above it
      if (int64_t start = word * 64 + __builtin_ctzll(bits); start != end) {
        order::local(*core, Memory::UB, begin, {end - begin}, access);
        begin = start;
      }
      end = word * 64 + (carried ? __builtin_ctzll(carried) : 64);
    }
  order::local(*core, Memory::UB, begin, {end - begin}, access);
}

}  // namespace emu
