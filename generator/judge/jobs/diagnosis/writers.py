"""Turns the emulator's record of each block's stores into the block that last stored each element of an output."""

from collections.abc import Sequence
from pathlib import Path

import torch

from generator.emulator.kernel import Report, Store
from generator.judge.data import Built, Entry, Output, Pointer, Script
from generator.judge.diagnosis.data import BLOCKS_PER_LAUNCH, WRITERS
from generator.judge.jobs import common

NOBODY, SEVERAL = -1, -2


def save_writers(entry: Entry, draw: int, runs: Sequence[tuple[Built, Report]], scratch: Path) -> None:
    for number, output in enumerate(entry.script.outputs):
        name = common.output_file(entry.number, draw, number, WRITERS)
        common.save(_writers(output, entry.script, runs), scratch / name)


def _writers(output: Output, script: Script, runs: Sequence[tuple[Built, Report]]) -> torch.Tensor:
    """Each element's launch and block. Blocks that store to one element in one launch have no order between them."""
    itemsize = common.dtype_of(output.spec).itemsize
    writers = torch.full([common.size_of(output.spec) // itemsize], NOBODY, dtype=torch.int32)
    grids = [
        (step, built, grid)
        for step, (built, report) in zip(script.launches, runs, strict=True)
        for grid in report.grids
    ]
    for launch, (step, built, grid) in enumerate(grids):
        starts = {
            parameter.name: value.offset - output.start.offset
            for parameter, value in zip(built.kernel.parameters, step.arguments, strict=True)
            if isinstance(value, Pointer) and value.buffer == output.start.buffer
        }
        for store in (store for store in grid.stores if store.buffer in starts):
            _mark(writers, store, starts[store.buffer], itemsize, launch * BLOCKS_PER_LAUNCH)
    return writers


def _mark(writers: torch.Tensor, store: Store, start: int, itemsize: int, launch: int) -> None:
    marks, writer = writers.numpy(), launch + store.block
    for row in range(store.rows):
        begin = start + store.begin + row * store.pitch
        part = marks[max(begin // itemsize, 0) : max(-(-(begin + store.bytes) // itemsize), 0)]
        shared = (part == SEVERAL) | ((part >= launch) & (part != writer))
        part[:] = writer
        part[shared] = SEVERAL
