"""Names the smallest simple part of an output that holds all its wrong elements."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy
from numpy.typing import NDArray

from generator.contract import Region
from generator.judge.diagnosis.data import BLOCKS_PER_LAUNCH

Mask = NDArray[numpy.bool_]
Places = NDArray[numpy.intp]
DENSE = 0.25  # a wrong formula may still be right for half the inputs, and nearly right for more
CHANCE = 1e-3  # that errors which fell at random would all lie in the part
SLACK = 1.25  # a part that is easier to act on may be this much larger than the tightest
NEARLY_ALL = 0.75
REPEATS = 3
RANKS: tuple[Region, ...] = ("tail", "one_slice", "one_core", "head", "periodic", "range")


class Part(NamedTuple):
    region: Region
    size: int
    words: str
    axis: int | None = None


def locate(wrong: Mask, writers: NDArray[numpy.int32] | None = None) -> Part:
    """`writers` is the emulator's record of the block that last stored each element, or -1."""
    count, core = int(wrong.sum()), _one_core(wrong, writers)
    shape = _tightest(list(_shapes(wrong)), count, wrong.size) if 1 < count < wrong.size else None
    if core and count > 1 and _tightest([*([shape] if shape else []), core], count, wrong.size) is core:
        return core._replace(words=core.words + (f", {shape.words}" if shape else ""))
    part = shape or _shapeless(wrong, count)
    return part._replace(words=f"{part.words}, {core.words}") if core else part


def _tightest(parts: list[Part], count: int, total: int) -> Part | None:
    likely = [
        part
        for part in parts
        if part.size < total and count >= DENSE * part.size
        if count == part.size or (part.size / total) ** count < CHANCE
    ]
    least = min((part.size for part in likely), default=0)
    exact = [part for part in likely if part.size == count]
    near = exact or [part for part in likely if part.size <= SLACK * least]
    return min(near, key=lambda part: (RANKS.index(part.region), part.size), default=None)


def _shapeless(wrong: Mask, count: int) -> Part:
    if count == 1 and wrong.size > 1:
        where = "the last" if wrong.flat[-1] else "the first" if wrong.flat[0] else "one element"
        return Part("one_element", 1, f"only {where}, at {_index(int(wrong.argmax()), wrong)}")
    if count >= NEARLY_ALL * wrong.size:
        return Part("everywhere", wrong.size, "everywhere" if count == wrong.size else "nearly everywhere")
    return Part("scattered", wrong.size, "scattered, in no tail, row, range or period")


def _shapes(wrong: Mask) -> Iterator[Part]:
    long_axes = [axis for axis, length in enumerate(wrong.shape) if length > 1]
    box = []
    for axis in reversed(long_axes):
        places = numpy.flatnonzero(wrong.any(axis=tuple(set(range(wrong.ndim)) - {axis})))
        box.append((axis, int(places[0]), int(places[-1])))
        yield from _along(places, wrong.shape[axis], wrong.size // wrong.shape[axis], axis, wrong.ndim)
    if len(long_axes) > 1:
        yield from _along(numpy.flatnonzero(wrong), wrong.size, 1, None, wrong.ndim)
        yield from _one_line(wrong, box)
        spans = " and ".join(f"{first:,} to {last:,} of axis {axis}" for axis, first, last in reversed(box))
        yield Part("range", math.prod(last - first + 1 for _, first, last in box), f"all within {spans}")


def _one_line(wrong: Mask, box: list[tuple[int, int, int]]) -> Iterator[Part]:
    """A row of a tensor with more than two axes."""
    moving = [axis for axis, first, last in box if first != last]
    if len(box) > 2 and len(moving) == 1:
        fixed = {axis: str(first) for axis, first, _ in box} | {moving[0]: ":"}
        index = ", ".join(fixed.get(axis, "0") for axis in range(wrong.ndim))
        yield Part("one_slice", wrong.shape[moving[0]], f"all in the one line [{index}]", moving[0])


def _along(places: Places, length: int, across: int, axis: int | None, rank: int) -> Iterator[Part]:
    """`places` are the positions along one axis that hold an error, and each stands for `across` elements."""
    first, last, name = int(places[0]), int(places[-1]), "the flattened output" if axis is None else f"axis {axis}"
    tail = f"all in the tail of {name}, the last {length - first:,} of {length:,}, from {first:,} on{_edge(first)}"
    yield Part("tail", (length - first) * across, tail, axis)
    yield Part("head", (last + 1) * across, f"all in the first {last + 1:,} of the {length:,} along {name}", axis)
    yield Part("range", (last - first + 1) * across, f"all within {first:,} to {last:,} of {name}{_edge(first)}", axis)
    if first == last and axis is not None:
        noun = ("row", "column")[axis] if rank == 2 else "index"
        yield Part("one_slice", across, f"all in {noun} {first:,} of {name}", axis)
    for period in _periods(places):
        start, stop = int((places % period).min()), int((places % period).max()) + 1
        if len(numpy.unique(places // period)) >= REPEATS:
            covered = length // period * (stop - start) + max(0, min(length % period, stop) - start)
            yield Part("periodic", covered * across, f"{_rhythm(period, start, stop)} along {name}", axis)


def _edge(place: int) -> str:
    return f" (a multiple of {place & -place:,})" if place & -place >= 8 else ""


def _periods(places: Places) -> list[int]:
    """The usual distance between bursts of errors, and powers of two for bursts whose edges are ragged."""
    gaps = numpy.diff(places)
    starts = places[1:][gaps > max(gaps.max(initial=0) // 2, 1)]
    if not len(starts):
        return []
    distances, counts = numpy.unique(numpy.diff(starts, prepend=places[0]), return_counts=True)
    usual = int(distances[counts.argmax()])
    return sorted({usual, 2 ** round(math.log2(usual))})


def _rhythm(period: int, start: int, stop: int) -> str:
    width = stop - start
    if width == 1:
        return f"all at position {start:,} of every {period:,}"
    if period % width == 0 and start % width == 0:
        return f"all in one of every {period // width:,} tiles of {width:,}, starting with tile {start // width:,},"
    return f"all at positions {start:,} to {stop - 1:,} of every {period:,}"


def _one_core(wrong: Mask, writers: NDArray[numpy.int32] | None) -> Part | None:
    if writers is None:
        return None
    blamed = writers[wrong]
    if blamed[0] < 0 or (blamed != blamed[0]).any():
        return None
    launch, block = divmod(int(blamed[0]), BLOCKS_PER_LAUNCH)
    blocks = int(numpy.count_nonzero(numpy.bincount(writers[writers >= 0] % BLOCKS_PER_LAUNCH)))
    name = f"block {block} of launch {launch + 1}" if launch else f"block {block}"
    words = f"all stored by {name}, one of the {blocks} blocks that store this output"
    return Part("one_core", int((writers == blamed[0]).sum()), words) if blocks > 1 else None


def _index(flat: int, wrong: Mask) -> list[int]:
    return [int(index) for index in numpy.unravel_index(flat, wrong.shape)]
