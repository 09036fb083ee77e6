"""Two runs' options, schedules and cases, lined up. Times are divided only where they mean the same."""

from collections import Counter
from collections.abc import Iterable
from statistics import geometric_mean
from typing import Literal, TypeVar

from msgspec import Struct, structs

from generator import contract, workflow
from generator.workflow.state import timing_of
from webapp.runs import documents, files
from webapp.runs.comparing import changes
from webapp.runs.models import Run

Key = TypeVar("Key")
Item = TypeVar("Item")
Obstacle = Literal["methods", "sizes"]


class Option(Struct):
    name: str
    left: str | bool | None
    right: str | bool | None


class Kernel(Struct):
    name: str
    schedule: contract.Schedule


class KernelPair(Struct):
    dtype: contract.Dtype
    left: Kernel | None
    right: Kernel | None


class Outcome(Struct):
    """`time_us` is by its run's `timing.method`. Only a case that passed has one."""

    case: str
    status: str
    time_us: float | None
    reduced_to: str | None
    time_is_reduced: bool

    @property
    def timed_at(self) -> str | None:
        """None for the case's real size."""
        return self.reduced_to if self.time_is_reduced else None


class CasePair(Struct):
    """`ratio` is the right time over the left. `not_comparable` says why two times have none."""

    inputs: str
    left: Outcome | None
    right: Outcome | None
    ratio: float | None = None
    not_comparable: Obstacle | None = None

    @property
    def sides(self) -> tuple[Outcome | None, Outcome | None]:
        return self.left, self.right


class FileChange(Struct):
    group: changes.Group
    path: str
    status: Literal["same", "changed", "added", "removed"]
    left_path: str | None


class Comparison(Struct):
    """`ratio` is the geometric mean of the `compared` cases' ratios. Below 1, the right run is the faster."""

    left: documents.RunSummary
    right: documents.RunSummary
    ratio: float | None
    compared: int
    options: list[Option]
    kernels: list[KernelPair]
    cases: list[CasePair]
    files: list[FileChange]


class FileDiff(Struct):
    """Each line of `diff` is a space, - or +, its number and its text. `problem` says why it is not whole."""

    path: str
    diff: str
    problem: Literal["binary", "too_large", "cut"] | None


def compare(left: Run, right: Run) -> Comparison:
    before, after = files.state(left), files.state(right)
    cases = _cases(before, after)
    ratios = [pair.ratio for pair in cases if pair.ratio]
    summaries = documents.summaries([left, right])
    return Comparison(
        left=summaries[0],
        right=summaries[1],
        ratio=round(geometric_mean(ratios), 3) if ratios else None,
        compared=len(ratios),
        options=[
            Option(name, value, getattr(right.request, name)) for name, value in structs.asdict(left.request).items()
        ],
        kernels=[KernelPair(*row) for row in _lined_up(_kernels(before), _kernels(after))],
        cases=cases,
        files=[
            FileChange(pair.group, pair.name, pair.status, pair.left.name if pair.left else None)
            for pair in changes.pairs(left, right)
        ],
    )


def file_diff(left: Run, right: Run, path: str) -> FileDiff:
    found = changes.diff(changes.pair_named(left, right, path))
    return FileDiff(path, found.as_text(), found.problem)


def _cases(before: workflow.State, after: workflow.State) -> list[CasePair]:
    """Cases are matched by their inputs, since an edit renumbers them."""
    methods = {timing.method for state in (before, after) if (timing := state.result().timing)}
    rows = _lined_up(*([(each.inputs, _outcome(each)) for each in state.verdicts] for state in (before, after)))
    return [_case_pair(*row, same_method=len(methods) == 1) for row in rows]


def _case_pair(inputs: str, left: Outcome | None, right: Outcome | None, same_method: bool) -> CasePair:
    if not (left and right and left.time_us and right.time_us):
        return CasePair(inputs, left, right)
    if not same_method or left.timed_at != right.timed_at:
        return CasePair(inputs, left, right, not_comparable="sizes" if same_method else "methods")
    return CasePair(inputs, left, right, right.time_us / left.time_us)


def _outcome(verdict: contract.CaseVerdict) -> Outcome:
    timing = timing_of(verdict)
    time = timing.time_us if timing else None
    return Outcome(verdict.name, verdict.status, time, verdict.reduced_to, verdict.time_is_reduced)


def _kernels(state: workflow.State) -> list[tuple[contract.Dtype, Kernel]]:
    return [(each.dtype, Kernel(each.name, each.schedule)) for each in (state.design.kernels if state.design else [])]


def _lined_up(
    left: Iterable[tuple[Key, Item]], right: Iterable[tuple[Key, Item]]
) -> list[tuple[Key, Item | None, Item | None]]:
    """The nth item with a key on one side, beside the nth with that key on the other."""
    before, after = _numbered(left), _numbered(right)
    return [(key[0], before.get(key), after.get(key)) for key in after | before]


def _numbered(items: Iterable[tuple[Key, Item]]) -> dict[tuple[Key, int], Item]:
    seen: Counter[Key] = Counter()
    numbered = {}
    for key, item in items:
        seen[key] += 1
        numbered[key, seen[key]] = item
    return numbered
