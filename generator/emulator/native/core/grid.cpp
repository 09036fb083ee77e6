// Runs a grid's cores in turn, each until it must wait. A block starts only when the ones before it are
// finished or stuck, so most kernels reuse one block's memory and stay in the host's cache.
#include <cstring>

#include "core/contents.h"
#include "core/fiber.h"
#include "core/order.h"
#include "core/record.h"
#include "core/report.h"

namespace emu {

Grid grid;
int64_t block_now;

namespace {

constexpr int units = int(Unit::count), memories = int(Memory::count);
constexpr uint8_t poison = 0xFF;  // NaN in every float format
constexpr int64_t slack = 1024;   // a register access may cover bytes past the ones that it uses

struct Watchers {
  order::CoreState *order;
  contents::CoreState *contents;
  record::CoreState *record;
};

struct Storage {
  uint8_t *memory[units][memories];
  Block block;
  Watchers kept[units];
  Storage *next_idle;
};

// The place of one resident block on the chip.
struct Slot {
  Core cores[units];
  Fiber *fibers[units];
  Storage *storage;  // null while no block runs here
};

Slot *slots;
Storage *idle_storage;
bool progressed, deadlocked;

bool has(Unit unit) {
  return grid.geometry == Geometry::mix || unit == (grid.geometry == Geometry::cube ? Unit::cube : Unit::vector0);
}

Storage *take_storage() {
  if (Storage *storage = idle_storage) return idle_storage = storage->next_idle, storage;
  Storage *storage = reinterpret_cast<Storage *>(borrow(sizeof(Storage)));
  for (int unit = 0; unit < units; ++unit)
    for (int memory = 0; memory < memories; ++memory)
      if (has(Unit(unit)) && (Memory(memory) == Memory::UB) != (Unit(unit) == Unit::cube))
        storage->memory[unit][memory] = borrow(setup.memories[memory].capacity + slack);
  return storage;
}

void start(Slot &slot, int64_t block, void (*body)(void *), void *closure) {
  slot.storage = take_storage();
  Block &home = slot.storage->block;
  home.index = block;
  memset(home.moved, 0, setup.buffer_count * sizeof *home.moved);
  for (int unit = 0; unit < units; ++unit) {
    if (!has(Unit(unit))) continue;
    Core &fresh = slot.cores[unit] = {.block = block, .unit = Unit(unit), .home = &home};
    const Watchers &kept = slot.storage->kept[unit];
    fresh.order = kept.order, fresh.contents = kept.contents, fresh.record = kept.record;
    home.cores[unit] = &fresh;
    for (int memory = 0; memory < memories; ++memory) {
      const OnChip &chip = setup.memories[memory];
      if ((fresh.memory[memory] = slot.storage->memory[unit][memory]))
        memset(fresh.memory[memory], poison, (chip.allocated < chip.capacity ? chip.allocated : chip.capacity) + slack);
    }
    slot.fibers[unit] = spawn(Stack::core, body, closure);
  }
  order::start_block(home);
  contents::start_block(home);
  record::start_block(home);
}

// Gives each of a block's cores a turn. False when the block has finished.
bool advance(Slot &slot) {
  bool alive = false;
  for (int unit = 0; unit < units; ++unit) {
    if (!slot.fibers[unit]) continue;
    core = &slot.cores[unit];
    block_now = core->block;
    if (resume(slot.fibers[unit])) {
      alive = true;
    } else {
      slot.fibers[unit] = nullptr;
      progressed = true;
    }
  }
  core = nullptr;
  if (alive) return true;
  order::finish_block(slot.storage->block);
  record::finish_block(slot.storage->block);
  for (int unit = 0; unit < units; ++unit)
    slot.storage->kept[unit] = {slot.cores[unit].order, slot.cores[unit].contents, slot.cores[unit].record};
  slot.storage->next_idle = idle_storage;
  idle_storage = slot.storage;
  slot.storage = nullptr;
  return false;
}

void schedule(void (*body)(void *), void *closure) {
  for (int64_t started = 0, alive = 0; started < grid.blocks || alive;) {
    if (!alive || !progressed) {
      Slot &slot = slots[started % grid.resident];
      deadlocked = started == grid.blocks || slot.storage;
      if (!deadlocked) start(slot, started++, body, closure), ++alive;
    }
    progressed = false;
    for (Slot *slot = slots; slot < slots + grid.resident; ++slot)
      if (slot->storage && !advance(*slot)) --alive;
  }
}

}  // namespace

Core *core_of(int64_t block, Unit unit) { return has(unit) ? &slots[block % grid.resident].cores[int(unit)] : nullptr; }

bool await(const Flag &flag, int64_t signals) {
  // Whatever this core did on its way here may have released another.
  progressed = true;
  while (flag.signals < signals) {
    if (deadlocked) return false;
    suspend();
  }
  return true;
}

void run_grid(Geometry geometry, int64_t blocks, int64_t ub_bytes, void (*body)(void *), void *closure) {
  check_field("the number of blocks", blocks, 65535);
  grid = {geometry, blocks, setup.cube_cores * (geometry == Geometry::vector ? 2 : 1)};
  setup.memories[int(Memory::UB)].allocated = ub_bytes;
  open_arena();
  slots = reinterpret_cast<Slot *>(borrow(grid.resident * sizeof(Slot)));
  idle_storage = nullptr;
  order::start_grid();
  record::start_grid();
  schedule(body, closure);
  order::finish_grid();
  report_grid();
  close_arena();
}

}  // namespace emu
