"""Records a call that reads counts back, at made-up counts. `generator.judge.counts` says what becomes of them."""

from bisect import bisect_left
from collections.abc import Callable, Container
from itertools import pairwise

from msgspec.structs import replace

from generator.contract import FailureError
from generator.judge import counts
from generator.judge.counts import Counts
from generator.judge.data import Script

LARGEST = 2**36 + 31
LADDER = (2, 3, 7, 67, 1021, 40_009, 2**20 + 7, 2**26 + 15, 2**31 + 11, LARGEST)


def with_outcomes(script: Script, record: Callable[[Counts], Script]) -> Script:
    """`script` is the call with every count at 1, and `record` calls it again with others."""
    reads = len(script.reads)
    script = replace(script, outcomes=list(map(record, counts.corners(reads))))
    limits = [_limit(script, [place], record) for place in range(reads)]
    if reads > 1 and (together := _limit(script, range(reads), record)) < min(limits):
        limits = [together] * reads
    return replace(script, limits=limits)


def _limit(script: Script, places: Container[int], record: Callable[[Counts], Script]) -> int:
    """How far these counts can grow with the sizes keeping to their lines: to the end of a sliced workspace, say."""

    def strays(count: int) -> bool:
        made_up = tuple(count if each in places else 1 for each in range(len(script.reads)))
        try:
            return record(made_up) != counts.at(script, made_up)
        except FailureError:
            return True

    for kept, tried in pairwise((1, *LADDER)):
        if strays(tried):
            return kept + bisect_left(range(kept + 1, tried), True, key=strays)
    return LARGEST
