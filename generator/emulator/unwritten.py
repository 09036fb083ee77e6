"""Finds a read of memory that nothing wrote, when a result depends on it.

Kernels load whole registers and fractals and mask off the excess, so such a read is no fault in itself. A block that
makes one is run again with other values in those bytes: if what it writes to global memory changes, they matter.
"""

import bisect
import ctypes
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from generator.emulator.kernel import Argument, Buffer

MAX_BLOCKS = 65535
ALL_BLOCKS = -1
ALL_READS = 2**62
POISON = 0xFF  # what fresh memory holds: NaN, -1, or the largest unsigned integer
# Large and positive, large and negative, and zero, in every type: one of them gets past any max, min or conversion.
FILLS = (0x77, 0xF0, 0x00)
MAX_SUSPECTS = 4
CAUSED_BY_VALUES = ("out_of_bounds", "misaligned", "crash", "assertion")


# These two mirror native/core/contents.h.
class _Tally(ctypes.Structure):
    _fields_ = [(name, ctypes.c_int64) for name in ("on_chip", "in_global", "stored")]


class Trial(ctypes.Structure):
    _fields_ = [
        ("tallies", ctypes.POINTER(_Tally)),
        ("blocks", ctypes.c_int64),
        ("replaying", ctypes.c_bool),
        ("fill", ctypes.c_uint8),
        *[(name, ctypes.c_int64) for name in ("block", "filled", "blamed", "reads")],
        ("digest", ctypes.c_uint64),
    ]


Call = Callable[[Sequence[Argument], Trial], Any]  # launches once; the outcome's `fault` is None or has a `kind`


class Result(NamedTuple):
    fault: str | None
    digest: int


def bitmap_bytes(buffer_bytes: int) -> int:
    """The length of the bitmap that `Buffer.written` points at."""
    return (buffer_bytes + 63) // 64 * 8


def call_watching(call: Call, arguments: Sequence[Argument]) -> Any:
    """The outcome of a launch, or of the replay that stops at the unwritten read to blame."""
    bitmaps: dict[Argument, bytes] = {
        value: ctypes.string_at(value.written, bitmap_bytes(value.bytes))
        for value in arguments
        if isinstance(value, Buffer) and value.written
    }
    first = _trial()
    outcome = call(arguments, first)
    replays, suspects = Replays(call, arguments, bitmaps), _suspects(first)
    if outcome.fault is None:
        return replays.blame_for_results(suspects, first) or outcome
    if suspects and outcome.fault.kind in CAUSED_BY_VALUES:
        return replays.blame_for_fault(outcome.fault.kind) or outcome
    return outcome


def _trial(**fields: int) -> Trial:
    return Trial((_Tally * MAX_BLOCKS)(), **fields)


def _suspects(trial: Trial) -> list[int]:
    """One of each kind of block that read unwritten bytes. The rarest kinds come first, since they hold the tails."""
    kinds: dict[bytes, list[int]] = {}
    for block, tally in enumerate(trial.tallies[: min(trial.blocks, MAX_BLOCKS)]):
        if tally.on_chip or tally.in_global:
            kinds.setdefault(bytes(tally), []).append(block)
    return [blocks[0] for blocks in sorted(kinds.values(), key=lambda blocks: (len(blocks), -blocks[0]))][:MAX_SUSPECTS]


@dataclass
class Replays:
    """Runs blocks again on what the launch left in global memory, which they leave unchanged."""

    call: Call
    arguments: Sequence[Argument]
    bitmaps: dict[Argument, bytes]  # as they were before the launch

    def blame_for_results(self, suspects: list[int], first: Trial) -> Any:
        for block in suspects:
            control, trial = self.result(block, POISON)
            # Alone, a block may wait for another in vain, or miss what another wrote for it.
            if control.fault or trial.tallies[block].in_global != first.tallies[block].in_global:
                control, trial = self.result(ALL_BLOCKS, POISON)
                alike = not control.fault and trial.tallies[block].in_global == first.tallies[block].in_global
                return self.blame(ALL_BLOCKS, control, FILLS) if alike else None
            if outcome := self.blame(block, control, FILLS):
                return outcome
        return None

    def blame_for_fault(self, kind: str) -> Any:
        """A fault that zeros cure, such as an index of -1, came from the poison."""
        control, _ = self.result(ALL_BLOCKS, POISON)
        cured = control.fault == kind and self.result(ALL_BLOCKS, 0)[0].fault is None
        return self.blame(ALL_BLOCKS, control, [0]) if cured else None

    def blame(self, block: int, control: Result, fills: Sequence[int]) -> Any:
        for fill in fills:
            result, trial = self.result(block, fill)
            if result != control:
                return self.stop_at_cause(block, control, fill, trial.reads)
        return None

    def stop_at_cause(self, block: int, control: Result, fill: int, reads: int) -> Any:
        """Fill fewer and fewer reads, to find the one at which the result changes."""
        cause = bisect.bisect_left(range(reads), True, key=lambda count: self.result(block, fill, count)[0] != control)
        outcome = self.run(_trial(block=block, fill=fill, filled=cause, blamed=cause))
        return outcome if outcome.fault and outcome.fault.kind == "uninitialised" else None

    def result(self, block: int, fill: int, filled: int = ALL_READS) -> tuple[Result, Trial]:
        trial = _trial(block=block, fill=fill, filled=filled)
        fault = self.run(trial).fault
        return Result(fault and fault.kind, trial.digest), trial

    def run(self, trial: Trial) -> Any:
        trial.replaying = True
        copies = {buffer: ctypes.create_string_buffer(bits) for buffer, bits in self.bitmaps.items()}
        arguments = [
            value._replace(written=ctypes.addressof(copies[value]))
            if isinstance(value, Buffer) and value.written
            else value
            for value in self.arguments
        ]
        return self.call(arguments, trial)
