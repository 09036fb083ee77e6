"""Controlled experiments on a numerical failure. Each changes one thing, and reports what then happened."""

from itertools import pairwise

from msgspec.structs import replace

from generator.contract import CaseVerdict, Clue
from generator.judge.data import Trial
from generator.judge.diagnosis.data import SIMPLE_INPUTS, AxisInfo, Findings, Lengths, Resized
from generator.judge.diagnosis.lab import Lab

ELEMENTS = 2**21  # of one trial
SHORT = 4  # the length of the axes that an experiment is not about
ONE_TILE = 16  # a fractal's side
ALIGNED = 64  # a register of float32
GROWTH_STEPS = (64, 8, 1)
# Rounding grows steadily with a sum's length. A leap beyond this is a fault that begins at some size.
LEAST_GROWTH, MOST_GROWTH = 1.4, 200


class Experiments:
    def __init__(self, lab: Lab, start: Resized, findings: Findings) -> None:
        self._lab, self._start, self._findings = lab, start, findings

    def growth(self) -> None:
        """Along the longest axis. It builds nothing, as three sizes would cost more than the whole search."""
        axis = max(self._start.axes, key=lambda axis: axis.length, default=None)
        if axis is None or axis.length < 2 * GROWTH_STEPS[0]:
            return
        series = [_rounded(axis, axis.length // step) for step in GROWTH_STEPS]
        wanted = [tuple(n if each is axis else _cut(each, SHORT) for each in self._start.axes) for n in series]
        errors = [each.precision.mean_error for each in self._run(wanted, builds=0) if each and each.precision]
        if len(errors) == len(series):
            grows = all(LEAST_GROWTH * low < high < MOST_GROWTH * low for low, high in pairwise(errors))
            figures = ", ".join(f"{error:.2g} at {length:,}" for error, length in zip(errors, series, strict=True))
            hint = "a long sum kept in 16 bits or in one running total; accumulate in float32, tile by tile."
            clue = Clue("growth", f"The mean error grows with {axis.label}: {figures}.", hint)
            self._findings.note("growth", clue if grows else None)

    def alignment(self) -> None:
        axes = self._start.axes
        aligned = tuple(_rounded(axis, _power(axis.length)) if axis.inner else _cut(axis, SHORT) for axis in axes)
        ragged = tuple(
            n - axis.step if axis.inner and n > axis.step else n for n, axis in zip(aligned, axes, strict=True)
        )
        even, odd = self._run([aligned, ragged]) if aligned != ragged else (None, None)
        if even and odd:
            hint = "the last, partial tile: its count, its mask or what pads it." if odd.failure else None
            text = f"At aligned sizes ({_shown(even)}) it {_outcome(even)}; just short of them it {_outcome(odd)}."
            self._findings.note("alignment", Clue("alignment", text, hint) if odd.status != even.status else None)

    def tiles(self) -> None:
        axes = self._start.axes
        if all(axis.length <= ONE_TILE for axis in axes):
            return
        (small,) = self._run([tuple(_cut(axis, ONE_TILE if axis.inner else 1) for axis in axes)])
        if small and small.status == "passed":
            hint = "what changes from tile to tile or from core to core: an offset, or state that is not reset."
            self._findings.note(
                "tiles", Clue("tiles", f"At a size that fits most tiles ({_shown(small)}) it passes.", hint)
            )
        elif small and small.failure:
            text = f"Even at a size that fits most tiles ({_shown(small)}) it {_outcome(small)}."
            self._findings.note("tiles", Clue("tiles", text))

    def simple_inputs(self, failing: Trial, smallest: Trial) -> None:
        trial = failing if failing.elements <= ELEMENTS // len(SIMPLE_INPUTS) else smallest
        if trial.elements > ELEMENTS or not any("float" in spec.dtype for spec in trial.given):
            return
        verdicts = self._lab.run([replace(trial, purpose=purpose) for purpose in SIMPLE_INPUTS])
        passes = {purpose: not each.failure for purpose, each in zip(SIMPLE_INPUTS, verdicts, strict=True) if each}
        sides = [
            f"{verb} on {', '.join(names)}"
            for verb, outcome in (("passes", True), ("fails", False))
            if (names := [SIMPLE_INPUTS[purpose] for purpose in passes if passes[purpose] == outcome])
        ]
        if sides:
            text = f"With other float inputs ({trial.inputs[:200]}) it {'; it '.join(sides)}."
            self._findings.note("simple_inputs", Clue("simple_inputs", text, _input_hint(passes)))

    def _run(self, wanted: list[Lengths], builds: int = 2) -> list[CaseVerdict | None]:
        trials = self._lab.resize(wanted).trials
        verdicts = self._lab.run([each if each and each.elements <= ELEMENTS else None for each in trials], builds)
        return [each if each and each.status != "refused" else None for each in verdicts]


def _input_hint(passes: dict[str, bool]) -> str | None:
    match passes:
        case {"small": True, "positive": False}:
            return "overflow, or a formula that holds only near zero."
        case {"small": False, "positive": True}:
            return "how negative values are treated, such as a maximum that starts from zero."
        case {"ones": True, "small": False, "positive": False}:
            return "elements taken from the wrong place, which equal inputs hide; or a term that is 1 or 0 on ones."
    return None


def _outcome(verdict: CaseVerdict) -> str:
    return f"fails ({verdict.failure.kind.replace('_', ' ')})" if verdict.failure else "passes"


def _shown(verdict: CaseVerdict) -> str:
    return verdict.inputs[:200]


def _power(length: int) -> int:
    """The nearest power of two that is no shorter, so that every usual tile that fits divides it."""
    return max(ALIGNED, 1 << (length - 1).bit_length())


def _rounded(axis: AxisInfo, length: int) -> int:
    return -(-length // axis.step) * axis.step


def _cut(axis: AxisInfo, length: int) -> int:
    return _rounded(axis, min(axis.length, length))
