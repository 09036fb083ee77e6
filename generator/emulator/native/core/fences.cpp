// Registers have no identity here, so a store counts as depending on a load unless it plainly cannot.
#include "core/fences.h"

#include <cstring>

#include "core/contents_state.h"

namespace emu::fences {
namespace {

Pending &pending() { return core->contents->pending; }
Access access_of(Stream stream) {
  return stream == vector_load || stream == scalar_load ? Access::read : Access::write;
}
bool both_scalar(Stream first, Stream second) { return first >= scalar_load && second >= scalar_load; }

// A scalar access is given the scalar pipe, from which Python names the barrier.
[[noreturn, gnu::noinline]] void refuse(Stream first, Site site, Stream second, int64_t begin, int64_t end) {
  Side earlier = side_now(access_of(first)), later = side_now(access_of(second));
  earlier.site = site;
  if (first >= scalar_load) earlier.pipe = Pipe::S;
  if (second >= scalar_load) later.pipe = Pipe::S;
  fail({.kind = "missing_barrier",
        .hazard = hazard_of(earlier.access, later.access),
        .buffer = setup.memories[int(Memory::UB)].name,
        .begin = begin,
        .end = end,
        .side_count = 2,
        .sides = {earlier, later}});
}

// Calls `visit` with the record of each 32 bytes in a range, and the range's bits in it.
template <class Visitor> [[gnu::always_inline]] inline void each_record(int64_t offset, int64_t bytes, Visitor visit) {
  int64_t last = offset + bytes - 1;
  Pending::Stores *record = &pending().stores[offset >> 5], *final = &pending().stores[last >> 5];
  uint32_t bits = UINT32_MAX << (offset & 31);
  for (; record < final; ++record, bits = UINT32_MAX) visit(*record, bits);
  visit(*record, bits & UINT32_MAX >> (31 - (last & 31)));
}

// Storing the bytes that are there already is harmless in either order.
void check_stores(Stream stream, int64_t offset, int64_t bytes, const void *value) {
  const Pending &state = pending();
  if (offset >= state.stored_end || offset + bytes <= state.stored_begin) return;
  each_record(offset, bytes, [&](const Pending::Stores &earlier, uint32_t bits) {
    if (earlier.epoch < state.ordered[earlier.stream][stream] || !(bits &= earlier.bytes)) return;
    if (both_scalar(Stream(earlier.stream), stream)) return;
    int64_t start = (&earlier - state.stores.data()) * 32;
    int64_t begin = start + __builtin_ctz(bits), end = start + 32 - __builtin_clz(bits);
    if (!value || memcmp(core->memory[int(Memory::UB)] + begin, (char *)value + begin - offset, end - begin))
      refuse(Stream(earlier.stream), earlier.site, stream, begin, end);
  });
}

void forget_used_loads() {
  int64_t computed = core->work[int(Route::simd_compute)].instructions;
  if (computed != pending().computed) use_loads();
  pending().computed = computed;
}

void check_loads(Stream stream, int64_t offset, int64_t bytes, uint64_t sample) {
  Pending &state = pending();
  forget_used_loads();
  for (Pending::Load *load = state.loads; load < state.loads + state.load_count; ++load) {
    if (load->stream == vector_load && stream == vector_store && load->sample == sample) load->end = 0;
    int64_t begin = std::max(offset, load->begin), end = std::min(offset + bytes, load->end);
    if (begin < end && load->epoch >= state.ordered[load->stream][stream] && !both_scalar(load->stream, stream))
      refuse(load->stream, load->site, stream, begin, end);
  }
}

}  // namespace

void start_function() {
  Pending &state = pending();
  state.stores.resize(
      std::min(setup.memories[int(Memory::UB)].allocated, setup.memories[int(Memory::UB)].capacity) / 32 + 1);
  state.stored_begin = INT64_MAX, state.stored_end = 0;
  barrier(~0, ~0);
  use_loads();
}

void barrier(int earlier, int later) {
  Pending &state = pending();
  ++state.epoch;
  for (int first = 0; first < stream_count; ++first)
    for (int second = 0; second < stream_count; ++second)
      if (earlier >> first & later >> second & 1) state.ordered[first][second] = state.epoch;
}

void load(Stream stream, int64_t offset, int64_t bytes, uint64_t sample) {
  Pending &state = pending();
  check_stores(stream, offset, bytes, nullptr);
  // A later store may depend on this load, and then follows every store that the load waited for.
  for (Stream stores : {vector_store, scalar_store})
    state.ordered[stores][vector_store] = std::max(state.ordered[stores][vector_store], state.ordered[stores][stream]);
  forget_used_loads();
  if (state.load_count == Pending::max_loads) use_loads();
  state.loads[state.load_count++] = {offset, offset + bytes, sample, state.epoch, stream, core->site};
}

void store(Stream stream, int64_t offset, int64_t bytes, uint64_t sample, const void *value) {
  Pending &state = pending();
  check_stores(stream, offset, bytes, value);
  check_loads(stream, offset, bytes, sample);
  state.stored_begin = std::min(state.stored_begin, offset);
  state.stored_end = std::max(state.stored_end, offset + bytes);
  const Pending::Stores whole = {state.epoch, uint32_t(stream), UINT32_MAX, core->site};
  each_record(offset, bytes, [whole](Pending::Stores &record, uint32_t bits) {
    if (bits != UINT32_MAX && record.epoch == whole.epoch && record.stream == whole.stream) bits |= record.bytes;
    record = whole;
    record.bytes = bits;
  });
}

void use_loads() { pending().load_count = 0; }

}  // namespace emu::fences
