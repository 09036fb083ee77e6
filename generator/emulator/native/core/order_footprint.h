// Gathers the many small accesses of one SIMD or SIMT function into a few ranges, exact to the byte.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <map>
#include <utility>

namespace emu::order {

class Footprint {
 public:
  // Registers mostly stream through a few buffers, which extends an open run. Anything else sets bits.
  void add(int64_t begin, int64_t end) {
    used = true;
    if (end - begin <= 32) return mark(begin, end);
    for (Run &run : open)
      if (begin <= run.end && end >= run.begin) return void(run = {std::min(run.begin, begin), std::max(run.end, end)});
    Run &oldest = open[opened++ % std::size(open)];
    mark(oldest.begin, oldest.end);
    oldest = {begin, end};
  }

  // Visits each range, and forgets it.
  template <class Visit> void drain(Visit visit) {
    if (!used) return;
    for (Run &run : open)
      if (Run taken = std::exchange(run, {}); taken.end > taken.begin) visit(taken.begin, taken.end);
    Run growing;
    for (const auto &[number, page] : pages)
      page.each_run(number * page_bytes, [&](int64_t begin, int64_t end) {
        if (begin == growing.end) return void(growing.end = end);
        if (growing.end > growing.begin) visit(growing.begin, growing.end);
        growing = {begin, end};
      });
    if (growing.end > growing.begin) visit(growing.begin, growing.end);
    if (!pages.empty()) pages.clear(), std::ranges::fill(recent, nullptr);
    used = false;
  }

 private:
  static constexpr int64_t page_bytes = 4096;

  struct Run {
    int64_t begin = -1, end = -1;
  };

  struct Page {
    uint64_t words[page_bytes / 64] = {};  // a bit for each byte

    template <class Visit> void each_run(int64_t start, Visit visit) const {
      for (uint64_t word : words) {
        while (word) {
          uint64_t carried = word + (word & -word);  // clears the lowest run of ones, and sets the bit above it
          visit(start + std::countr_zero(word), start + std::countr_zero(carried));
          word &= carried;
        }
        start += 64;
      }
    }
  };

  void mark(int64_t begin, int64_t end) {
    for (int64_t bits; begin < end; begin += bits) {
      bits = std::min(end - begin, 64 - (begin & 63));
      page_of(begin).words[uint64_t(begin) % page_bytes / 64] |= ~0ull >> (64 - bits) << (begin & 63);
    }
  }

  Page &page_of(uint64_t address) {
    int64_t number = address / page_bytes;
    auto *&entry = recent[uint64_t(number) % std::size(recent)];
    if (!entry || entry->first != number) [[unlikely]]
      entry = &*pages.try_emplace(number).first;
    return entry->second;
  }

  bool used = false;
  Run open[4];
  unsigned opened = 0;
  std::map<int64_t, Page> pages;
  std::pair<const int64_t, Page> *recent[64] = {};
};

}  // namespace emu::order
