"""What the attempt loop asks of an author. The loop alone judges, counts and decides when to stop."""

from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from generator.contract import Design, Failure, Feedback, Gate, Stage
from generator.workflow.context import Step


@dataclass(frozen=True)
class Draft:
    """An author's answer. The loop checks the files' names and sizes, and a draft that breaks a rule fails."""

    files: dict[str, bytes] = field(default_factory=dict)  # by path within the candidate
    note: str = ""  # what changed, and why
    failure: Failure | None = None  # instead of files: why the answer is unusable. It counts as a failed try
    design: Design | None = None  # the schedules, from an author that knows them
    handed: list[str] | None = None  # the cards that reached the author before it wrote this, if that is known
    record: dict[str, str] = field(default_factory=dict)  # a model's prompt and reply, which are kept beside the files


class Earlier(NamedTuple):
    """A finished attempt."""

    files: dict[str, bytes]
    feedback: Feedback


@dataclass(frozen=True)
class Turn:
    """One request to an author. A run that is resumed after a crash repeats it with the same `stage` and `number`."""

    stage: Stage
    number: int  # of the attempt, or of the round of design; both count from 1
    design: dict[str, bytes]  # the accepted design's files, or while designing the last rejected one's
    gates: list[Gate]  # those that the last design failed
    history: list[Earlier]
    unusable: Failure | None = None  # why the last answer had no files, be it a design or a candidate


class Writer(Protocol):
    """Raising FailureError ends the run with that failure. The loop checkpoints each draft before it looks at it.

    An author keeps what it must not lose with `step.folder.save(name, value)`, adds what it spent to
    `step.state.usage`, and then calls `step.checkpoint()`.
    """

    def design(self, step: Step, turn: Turn) -> Draft | None:
        """The design's documents, or None from an author whose design comes with its code."""

    def candidate(self, step: Step, turn: Turn) -> Draft | None:
        """A whole candidate, to which the loop adds the accepted design. None if there is no further one for now."""
