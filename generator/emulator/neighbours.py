"""What native/core/neighbours.h needs to find an overrun from one on-chip buffer into the next."""

import re
import struct
from itertools import count, pairwise

from generator.emulator.kernel import Allocation

GRANULE_BYTES = 32
SIMT_FUNCTION = re.compile(r"\b__simt_vf__.*?^\}", re.DOTALL | re.MULTILINE)
MERGED = r"\(\(\s*__ubuf__\s+[\w:]+\s*\*\s*\)\s*buf_dyn_shmem\)"
INTO_MERGED = re.compile(rf"(?<![\w>]){MERGED}(?=\s*\[)|(?<=\(){MERGED}(?=\s*\+)")


def with_numbered_accesses(source: str) -> str:
    """Number SIMT code's accesses to UB, since unrolling gives each turn of a loop a site of its own."""
    numbers = count()
    return SIMT_FUNCTION.sub(
        lambda function: INTO_MERGED.sub(lambda at: f"emu::numbered<{next(numbers)}>({at[0]})", function[0]), source
    )


def granule_table(allocation: Allocation, capacity: int) -> bytes | None:
    """For each 32 bytes, where its buffer ends and where its version does. None if the buffers' places are unknown."""
    if not allocation.placements:
        return None
    buffer_ends = {*_starts(allocation), capacity}
    version_ends = {
        item.offset + item.bytes // item.versions * version
        for item in allocation.placements
        for version in range(1, min(item.versions, capacity // GRANULE_BYTES))
    }
    edges = sorted(edge for edge in {0, *buffer_ends, *version_ends} if edge <= capacity and edge % GRANULE_BYTES == 0)
    return b"".join(
        struct.pack("ii", min(edge for edge in edges if edge >= end and edge in buffer_ends), end)
        * ((end - begin) // GRANULE_BYTES)
        for begin, end in pairwise(edges)
    )


def _starts(allocation: Allocation) -> list[int]:
    """Where each buffer starts that no earlier one reaches into. A gap goes with the buffer before it."""
    starts, reached = [], 0
    for item in sorted(allocation.placements, key=lambda item: item.offset):
        if item.offset >= reached:
            starts.append(item.offset)
        reached = max(reached, item.end)
    return starts
