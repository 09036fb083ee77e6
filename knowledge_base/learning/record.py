"""The evidence on a learned card: bounded plain data in its front matter, and a line for each item in its body."""

from typing import Self
from urllib.parse import quote

from msgspec import Struct, convert
from msgspec.structs import replace

from generator.contract import Dtype, Schedule
from knowledge_base import frontmatter
from knowledge_base.learning.lessons import Lesson

MAX_RUNS = 10
MAX_SCHEDULES = 12
MAX_CHANGES = 3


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
    changes: list[str] = []  # digests of the diffs that the card shows

    @classmethod
    def of(cls, text: str) -> Self:
        """From a card's text."""
        return convert(frontmatter.read(text)[0].get("evidence") or {}, cls, strict=False)

    def has(self, run_id: str) -> bool:
        return any(note.run == run_id for note in self.recent)

    def says(self, lesson: Lesson) -> bool:
        return any((note.run, note.outcome) == (lesson.run_id, lesson.outcome) for note in self.recent)

    def extended(self, lesson: Lesson, date: str) -> Self:
        """A run that the card has already gets a new line in place of its old one."""
        passed = [PassedSchedule(*pair, lesson.on_device) for pair in lesson.schedules]
        others = [note for note in self.recent if note.run != lesson.run_id]
        known = passed + self.schedules
        strongest = [real if (real := replace(each, on_device=True)) in known else each for each in known]
        return type(self)(
            runs=self.runs + (not self.has(lesson.run_id)),
            recent=[RunNote(lesson.run_id, date, lesson.outcome), *others][:MAX_RUNS],
            schedules=list(dict.fromkeys(strongest))[:MAX_SCHEDULES],
            tagged=list(dict.fromkeys(self.tagged + lesson.tags)),
            changes=list(dict.fromkeys(self.changes + ([lesson.change.digest] if lesson.change else [])))[:MAX_CHANGES],
        )

    def lists(self) -> dict[str, list[str]]:
        """The body's lines, by the heading that they go under."""
        return {
            "Schedules": [schedule.line() for schedule in self.schedules],
            "Evidence": [note.line() for note in self.recent],
        }
