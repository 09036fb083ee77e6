"""The evidence on a learned card: bounded plain data in its front matter, and a line for each item in its body."""

from typing import Self
from urllib.parse import quote

from msgspec import Struct, convert
from msgspec.structs import replace

from generator.contract import Dtype, Evidence, Schedule
from knowledge_base import frontmatter

MAX_RUNS = 10
MAX_SCHEDULES = 12

_EXECUTORS = {"emulator": "emulated, not run on a device", "npu": "run on an NPU", None: "no kernel ran"}
_TIMING_METHODS = {"model": "estimated", "device": "measured"}


class PassedSchedule(Struct, frozen=True):
    dtype: Dtype
    schedule: Schedule
    on_device: bool = False

    def line(self) -> str:
        schedule = self.schedule
        size = " x ".join(map(str, schedule.tile))
        return (
            f"- {self.dtype}, {schedule.form}{' (streamed)' if schedule.streamed else ''}: "
            f"{f'{size} threads' if schedule.form == 'simt' else f'tile {size}'}, "
            f"{schedule.cores} cores, buffering depth {schedule.stages} "
            f"({'on a device' if self.on_device else 'emulated'})."
        )


class RunNote(Struct, frozen=True):
    run: str
    date: str
    outcome: str

    def line(self) -> str:
        run = quote(self.run, safe="")
        return f"- [Run {run}](/runs/{run}/), {self.date}: {self.outcome}"


class Record(Struct, frozen=True):
    """Both lists are newest first."""

    runs: int = 0
    recent: list[RunNote] = []
    schedules: list[PassedSchedule] = []
    tagged: list[str] = []  # the tags added so far, so that one which a person removed does not come back

    @classmethod
    def of(cls, text: str) -> Self:
        """From a card's text."""
        return convert(frontmatter.read(text)[0].get("evidence") or {}, cls, strict=False)

    def has(self, run_id: str) -> bool:
        return any(note.run == run_id for note in self.recent)

    def extended(self, evidence: Evidence, tags: list[str], date: str) -> Self:
        on_device = evidence.executed_on != "emulator"
        passed = [] if evidence.failure_kind else [PassedSchedule(*pair, on_device) for pair in evidence.schedules]
        known = passed + self.schedules
        strongest = [real if (real := replace(each, on_device=True)) in known else each for each in known]
        return type(self)(
            runs=self.runs + 1,
            recent=[RunNote(evidence.run_id, date, _outcome(evidence)), *self.recent][:MAX_RUNS],
            schedules=list(dict.fromkeys(strongest))[:MAX_SCHEDULES],
            tagged=list(dict.fromkeys(self.tagged + tags)),
        )

    def lists(self) -> dict[str, list[str]]:
        """The body's lines, by the heading that they go under."""
        return {
            "Schedules": [schedule.line() for schedule in self.schedules],
            "Evidence": [note.line() for note in self.recent],
        }


def _outcome(evidence: Evidence) -> str:
    cases, timing = evidence.cases, evidence.timing
    subject = ", ".join([*([evidence.family] if evidence.family != "other" else evidence.paradigms), *evidence.dtypes])
    facts = [subject] if subject else []
    if evidence.failure_kind:
        facts.append(f"failed with class {evidence.failure_class}, {evidence.failure_kind}")
    if evidence.executed_on and cases.total:
        reduced = f" ({cases.reduced} at reduced size)" if cases.reduced else ""
        facts.append(f"{cases.passed} of {cases.total} cases passed{reduced}")
    facts.append(_EXECUTORS[evidence.executed_on] + (f" ({evidence.soc})" if evidence.soc else ""))
    if timing and not evidence.failure_kind:
        method = _TIMING_METHODS[timing.method]
        sizes = " with reduced sizes" if cases.reduced and not timing.full_size else ""
        facts.append(f"{method} {timing.geomean_us:,.1f} µs{sizes}, {timing.roofline_ratio:.2f} times the roofline")
        if timing.speedup:
            facts.append(f"{timing.speedup:.2f} times as fast as PyTorch")
    return "; ".join(facts) + "."
