// Keeps a bit for each byte that says whether it was written, and carries out the replays of unwritten.py.
#include "core/contents.h"

#include <atomic>
#include <cstring>
#include <string_view>

#include "core/contents_state.h"
#include "core/order.h"
#include "core/warps.h"

namespace emu::contents {
namespace {

constexpr uint8_t poison = 0xFF;

// Calls `visit` with each word of a bitmap that a shape touches, and the shape's bits in it.
template <class Visitor> [[gnu::always_inline]] inline void each_word(int64_t offset, Shape shape, Visitor visit) {
  if (shape.pitch == shape.bytes) shape = {shape.rows * shape.bytes};
  for (int64_t row = 0; row < shape.rows && shape.bytes; ++row, offset += shape.pitch) {
    int64_t last = offset + shape.bytes - 1, word = offset >> 6;
    uint64_t bits = UINT64_MAX << (offset & 63);
    for (; word < last >> 6; ++word, bits = UINT64_MAX) visit(word, bits);
    visit(word, bits & UINT64_MAX >> (63 - (last & 63)));
  }
}

[[gnu::always_inline]] inline bool all_written(const uint64_t *written, int64_t offset, const Shape &shape) {
  uint64_t missing = 0;
  each_word(offset, shape, [&](int64_t word, uint64_t bits) { missing |= bits & ~written[word]; });
  return !missing;
}

// Rows in UB are often padded by 32 bytes against bank conflicts, and copied out with that padding between them.
[[gnu::noinline]] bool copies_out_padding(const uint64_t *written, int64_t offset, const Shape &shape) {
  if (!core->operation || core->operation->route != Route::ub_to_gm || shape.rows > 1) return false;
  int64_t gaps = 0;
  uint32_t before = 0;
  for (int64_t block = offset / 32; block * 32 < offset + shape.bytes; ++block) {
    uint32_t bits = written[block / 2] >> block % 2 * 32;
    if (bits != UINT32_MAX && (bits || !before)) return false;
    gaps += !(before = bits);
  }
  return gaps > 1;
}

// What a replay overwrote in global memory. Replays run on one host thread.
struct Change {
  uint8_t *at;
  int64_t bytes;
  bool by_kernel;
};
std::vector<Change> changes;
std::vector<uint8_t> overwritten;

void remember(uint8_t *at, int64_t bytes, bool by_kernel) {
  overwritten.insert(overwritten.end(), at, at + bytes);
  Change *last = changes.empty() ? nullptr : &changes.back();
  if (last && last->at + last->bytes == at && last->by_kernel == by_kernel) last->bytes += bytes;
  else changes.push_back({at, bytes, by_kernel});
}

// One memory or argument.
struct Contents {
  const char *name;
  uint8_t *bytes;
  const uint64_t *written;
  bool global;
};

void replay_read(const Contents &contents, int64_t offset, const Shape &shape) {
  Trial &trial = *setup.trial;
  uint8_t fill = ++trial.reads <= trial.filled ? trial.fill : poison;
  int64_t begin = INT64_MAX, end = 0;  // of the first run of unwritten bytes
  each_word(offset, shape, [&](int64_t word, uint64_t bits) {
    for (bits &= ~contents.written[word]; bits; bits &= bits - 1) {
      int64_t byte = word * 64 + __builtin_ctzll(bits);
      if (!end) begin = end = byte;
      if (byte == end) ++end;
      if (contents.global) remember(contents.bytes + byte, 1, false);
      contents.bytes[byte] = fill;
    }
  });
  if (trial.reads == trial.blamed)
    fail({.kind = "uninitialised",
          .buffer = contents.name,
          .begin = begin,
          .end = end,
          .side_count = 1,
          .sides = {side_now(Access::read)}});
}

[[gnu::noinline]] void read_unwritten(const Contents &contents, int64_t offset, const Shape &shape) {
  Tally &tally = setup.trial->tallies[core->block];
  int64_t &count = contents.global ? tally.global : tally.on_chip;
  each_word(offset, shape,
            [&](int64_t word, uint64_t bits) { count += __builtin_popcountll(bits & ~contents.written[word]); });
  if (replaying()) replay_read(contents, offset, shape);
}

}  // namespace

void start_grid() {
  if (setup.trial && setup.trial->blocks < grid.blocks) setup.trial->blocks = grid.blocks;
}

void start_block(Block &block) {
  for (Core *member : block.cores) {
    if (!member) continue;
    if (!member->contents) member->contents = make_for_grid<CoreState>();
    member->contents->bindings = {};
    member->contents->uses.calls.clear();
    for (int memory = 0; memory < int(Memory::count); ++memory)
      if (member->memory[memory]) member->contents->written[memory].assign(setup.memories[memory].capacity / 64, 0);
  }
}

void begin(const Operation &operation) {
  if (operation.function == Function::simd) fences::start_function();
  if (operation.function == Function::simt) warps::start_function(operation.site);
}

void local(Core &owner, Memory memory, int64_t offset, const Shape &shape, Access access) {
  const OnChip &chip = setup.memories[int(memory)];
  if (offset + shape.extent() > chip.capacity) check_capacity(memory);
  if (chip.granules) neighbours::check(core->contents->bindings, memory, offset, shape.extent(), access);
  if (setup.walking) return;
  if (core->in_threads && core->watching_warps && memory == Memory::UB) warps::access(offset, shape.bytes, access);
  uint64_t *written = owner.contents->written[int(memory)].data();
  if (access == Access::read) {
    if (all_written(written, offset, shape) || copies_out_padding(written, offset, shape)) return;
    read_unwritten({chip.name, owner.memory[int(memory)], written, false}, offset, shape);
  }
  // Only the first read of a byte counts, and later ones find what it found.
  each_word(offset, shape, [&](int64_t word, uint64_t bits) { written[word] |= bits; });
}

void global(int index, int64_t offset, const Shape &shape, Access access) {
  const Buffer &buffer = setup.buffers[index];
  bool reads = buffer.written && (access == Access::read || order::manner_now() == order::Manner::atomic);
  if (reads && !all_written(buffer.written, offset, shape))
    read_unwritten({buffer.name, buffer.begin, buffer.written, true}, offset, shape);
  if (access == Access::read) return;
  if (!core->in_threads) setup.trial->tallies[core->block].stored += shape.rows * shape.bytes;
  if (replaying())
    for (int64_t row = 0; row < shape.rows; ++row)
      remember(buffer.begin + offset + row * shape.pitch, shape.bytes, true);
  if (!buffer.written) return;
  each_word(offset, shape, [&](int64_t word, uint64_t bits) {
    std::atomic_ref shared(buffer.written[word]);  // a block on another host thread may own the rest of the word
    if (bits == UINT64_MAX) shared.store(bits, std::memory_order_relaxed);
    else shared.fetch_or(bits, std::memory_order_relaxed);
  });
}

void finish_launch() {
  for (const Change &change : changes)
    if (change.by_kernel)
      setup.trial->digest +=
          std::hash<std::string_view>()({(char *)change.at, size_t(change.bytes)}) * (2 * uint64_t(change.at) + 1);
  const uint8_t *old = overwritten.data() + overwritten.size();
  for (auto change = changes.rbegin(); change != changes.rend(); ++change)
    memcpy(change->at, old -= change->bytes, change->bytes);
  changes = std::vector<Change>();
  overwritten = std::vector<uint8_t>();
}

}  // namespace emu::contents

void emu::neighbours::note_numbered(int number, const void *address) {
  const OnChip &ub = setup.memories[int(Memory::UB)];
  uint64_t offset = uint64_t(address) - uint64_t(core->memory[int(Memory::UB)]);
  if (!ub.granules || offset >= uint64_t(ub.capacity)) return;
  Bindings &bindings = core->contents->bindings;
  constexpr int unused_operand = 2 * int(Memory::count);
  if (int32_t first = elsewhere(bindings, number * 4, unused_operand, Memory::UB, offset); first >= 0)
    bindings.strayed_from = first, bindings.strayed_to = offset;
}
