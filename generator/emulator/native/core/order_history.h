// Who last touched each byte of a memory, kept as ranges so that the cost does not grow with their length.
#pragma once

#include <algorithm>
#include <map>
#include <vector>

#include "core/machine.h"

namespace emu::order {

// A lane is one pipe of one core: pipes count fastest, then units, then blocks.
constexpr int pipes = int(Pipe::count), block_lanes = int(Unit::count) * pipes;
constexpr int lane_of(Unit unit, Pipe pipe) { return int(unit) * pipes + int(pipe); }
constexpr Pipe pipe_of_lane(int lane) { return Pipe(lane % pipes); }

// A scalar store goes through the core's data cache, so it also claims the whole `line` that it will write back.
enum class Use : uint8_t { read, write, atomic, zero, line, count };

constexpr bool conflict(Use one, Use other) {
  if (one == Use::line || other == Use::line) return one != other && one != Use::read && other != Use::read;
  return one != other || one == Use::write;
}

struct Touch {
  int64_t begin, end;
  Site site;
  int32_t lane;
  uint32_t time;  // counts the lane's operations
  Use use;
  bool hands_over = false;  // L0C, to the other pipe
};

// The latest touches of one use on one lane. Whatever is ordered after those is also after the earlier ones.
class Trail {
 public:
  int32_t lane;
  Use use;
  uint32_t latest = 0;

  Trail(int32_t lane, Use use) : lane(lane), use(use) {}

  template <class Visit> void each_since(uint32_t time, int64_t begin, int64_t end, Visit visit) const {
    if (latest <= time) return;
    for (auto at = by_end.upper_bound(begin); at != by_end.end() && at->second.begin < end; ++at)
      if (at->second.time > time) visit(at->second);
  }

  void add(Touch touch) {
    latest = touch.time;
    auto at = by_end.upper_bound(touch.begin);
    if (at != by_end.end() && at->second.begin < touch.begin) {
      Touch head = at->second;
      head.end = at->second.begin = touch.begin;
      by_end.emplace_hint(at, head.end, head);
    }
    while (at != by_end.end() && at->first < touch.end) at = by_end.erase(at);
    if (at != by_end.end() && at->first == touch.end) return void(at->second = touch);
    if (at != by_end.end()) at->second.begin = std::max(at->second.begin, touch.end);
    by_end.emplace_hint(at, touch.end, touch);
  }

 private:
  std::map<int64_t, Touch> by_end;  // no two overlap
};

struct History {
  std::vector<Trail> trails;

  // Visits the conflicting touches that are later than `known(trail)`, the last time that is ordered before this one.
  template <class Known, class Visit> void each_unordered(const Touch &touch, Known known, Visit visit) const {
    for (const Trail &trail : trails)
      if (conflict(trail.use, touch.use)) trail.each_since(known(trail), touch.begin, touch.end, visit);
  }

  void add(const Touch &touch) {
    for (Trail &trail : trails)
      if (trail.lane == touch.lane && trail.use == touch.use) return trail.add(touch);
    trails.emplace_back(touch.lane, touch.use).add(touch);
  }
};

}  // namespace emu::order
