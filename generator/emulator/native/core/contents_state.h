// What contents.cpp, neighbours.h, fences.cpp and warps.cpp remember about one core.
#pragma once

#include <cstdlib>
#include <vector>

#include "core/fences.h"
#include "core/neighbours.h"

namespace emu {

constexpr const char *hazard_of(Access earlier, Access later) {
  return later == Access::read     ? "read_after_write"
         : earlier == Access::read ? "write_after_read"
                                   : "write_after_write";
}

}  // namespace emu

namespace emu::fences {

struct Pending {
  // The latest stores to 32 bytes of UB.
  struct Stores {
    uint32_t epoch : 30, stream : 2;
    uint32_t bytes;  // a bit for each
    Site site;
  };
  // A load whose value nothing has used yet.
  struct Load {
    int64_t begin, end;
    uint64_t sample;
    uint32_t epoch;
    Stream stream;
    Site site;
  };
  static constexpr int max_loads = 8;

  uint32_t epoch;                                // grows at each barrier and function, so nothing needs erasing
  uint32_t ordered[stream_count][stream_count];  // the second stream waits for the first's accesses before this epoch
  std::vector<Stores> stores;
  int64_t stored_begin, stored_end;  // the bounds of this function's stores
  Load loads[max_loads];
  int load_count;
  int64_t computed;  // how many instructions had been issued before those loads
};

}  // namespace emu::fences

namespace emu::warps {

struct Uses {
  struct Use {
    uint32_t epoch, warp;
    Site site;
  };
  struct Byte {
    Use read, write;
  };
  struct Store {
    Use use;
    int64_t offset, bytes;
    uint8_t before[32];
  };

  uint32_t epoch;           // grows at each barrier and function
  std::vector<Site> calls;  // that this block has had watched
  Byte *of_byte;            // from calloc, which touches only the pages that are used
  Store store;              // the latest, until it is judged

  ~Uses() { free(of_byte); }
};

}  // namespace emu::warps

namespace emu::contents {

struct CoreState {
  std::vector<uint64_t> written[int(Memory::count)];  // a bit for each byte
  neighbours::Bindings bindings;
  fences::Pending pending;
  warps::Uses uses;
};

}  // namespace emu::contents
