// The quick way for a SIMT thread to reach UB. Once an access from some site has passed every check, later ones from
// that site need only stay in the same buffer and find their bytes written. Any other takes the long way again.
#pragma once

#include <vector>

#include "core/machine.h"

namespace emu {

class Shortcut {
 public:
  // These enclose one call of a SIMT function.
  static void open();
  static void close();

  // After the full checks.
  void allow(Site site, int64_t offset, Access access);

  [[gnu::always_inline]] bool takes(Site site, uint64_t offset, int64_t bytes, int64_t alignment, Access access) {
    const Window &window = window_of(site);
    if (window.site != site || offset < window.begin || offset >= window.end || offset + bytes > window.end ||
        offset & (alignment - 1) || uint64_t(bytes - 1) >= 64 - offset % 64)
      return false;
    uint64_t bits = UINT64_MAX >> (64 - bytes) << offset % 64;
    if (access == Access::write) written[offset / 64] |= bits;
    else if (bits & ~written[offset / 64]) return false;
    footprints[int(access)].words[offset / 64] |= bits;
    issue(Route::simt_ub, bytes);
    return true;
  }

 private:
  struct Window {
    Site site;
    uint32_t begin, end;
  };
  struct Footprint {
    std::vector<uint64_t> words;  // a bit for each byte of UB
    int64_t begin, end;           // outside which none is set
  };

  Window &window_of(Site site) { return windows[uint64_t(site) / 4 % (sizeof windows / sizeof *windows)]; }
  void report(Access access);

  Window windows[1024];
  Footprint footprints[2];
  uint64_t *written;
};

}  // namespace emu
