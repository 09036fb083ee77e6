// Threads often all store the same value, which is harmless: so a store is judged at the next access, by its effect.
#include "core/warps.h"

#include <cstring>

#include "core/contents_state.h"
#include "core/order.h"
#include "core/threads.h"

namespace emu::warps {
namespace {

constexpr int watched_calls = 2;

Uses &uses() { return core->contents->uses; }

[[noreturn]] void refuse(const Uses::Use &earlier, Access first, const Uses::Use &later, Access second, int64_t byte) {
  Side sides[] = {side_now(first), side_now(second)};
  sides[0].site = earlier.site, sides[1].site = later.site;
  fail({.kind = "race",
        .hazard = hazard_of(first, second),
        .buffer = setup.memories[int(Memory::UB)].name,
        .begin = byte,
        .end = byte + 1,
        .side_count = 2,
        .sides = {sides[0], sides[1]}});
}

bool conflicts(const Uses::Use &earlier, const Uses::Use &later) {
  return earlier.epoch == later.epoch && earlier.warp != later.warp;
}

void judge_store() {
  Uses::Store &store = uses().store;
  const uint8_t *now = core->memory[int(Memory::UB)] + store.offset;
  bool changed = memcmp(now, store.before, store.bytes);
  for (int64_t byte = store.offset; byte < store.offset + store.bytes; ++byte) {
    auto &[read, write] = uses().of_byte[byte];
    if (changed && conflicts(write, store.use)) refuse(write, Access::write, store.use, Access::write, byte);
    if (changed && conflicts(read, store.use)) refuse(read, Access::read, store.use, Access::write, byte);
    if (changed || write.epoch == store.use.epoch) write = store.use;
  }
  store.bytes = 0;
}

}  // namespace

void start_function(Site call) {
  Uses &state = uses();
  int calls = 0;
  for (Site earlier : state.calls) calls += earlier == call;
  core->watching_warps = calls < watched_calls && (core->block == 0 || core->block == grid.blocks - 1);
  if (!core->watching_warps) return;
  state.calls.push_back(call);
  if (!state.of_byte)
    state.of_byte = (Uses::Byte *)calloc(setup.memories[int(Memory::UB)].capacity, sizeof(Uses::Byte));
  ++state.epoch;
}

void access(int64_t offset, int64_t bytes, Access access) {
  Uses &state = uses();
  judge_store();
  if (order::manner_now() == order::Manner::atomic) return;
  Uses::Use use = {state.epoch, uint32_t(thread_now() / warp_lanes), core->site};
  if (access == Access::write) {
    state.store = {use, offset, std::min<int64_t>(bytes, sizeof state.store.before)};
    memcpy(state.store.before, core->memory[int(Memory::UB)] + offset, state.store.bytes);
    return;
  }
  for (int64_t byte = offset; byte < offset + bytes; ++byte) {
    auto &[read, write] = state.of_byte[byte];
    if (conflicts(write, use)) refuse(write, Access::write, use, Access::read, byte);
    if (read.epoch != use.epoch) read = use;  // warps run in turn, so the first reader is the one that can differ
  }
}

void meet() {
  if (!core->watching_warps) return;
  judge_store();
  ++uses().epoch;
}

}  // namespace emu::warps
