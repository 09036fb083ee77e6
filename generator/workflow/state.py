"""All that a run's finished phases have found out, and the public result that follows from it."""

from statistics import geometric_mean
from typing import get_args

from msgspec import Struct
from msgspec.structs import replace

from generator.contract import (
    BadInputKind,
    CardNote,
    Cards,
    CaseCounts,
    CaseTiming,
    CaseVerdict,
    Design,
    Device,
    Failure,
    PhaseRecord,
    Profile,
    Request,
    Result,
    SimilarTask,
    Status,
    Timing,
    VendorBuild,
)


class Attempt(Struct):
    """One candidate and what the judge said of it. The last attempt is the one that is delivered."""

    design: Design
    verdicts: list[CaseVerdict] = []  # on the task's own cases, in their order
    unseen: list[CaseVerdict] = []  # on sizes derived from them
    emulated: list[CaseVerdict] = []  # the emulator's word on cases that failed on a device
    vendor_build: VendorBuild | None = None


class Choice(Struct, frozen=True):
    """A case that phase 4 judges."""

    case: str
    inputs: str
    reason: str


class JobTime(Struct):
    jobs: int = 0
    seconds: float = 0.0  # summed, so more than the clock shows where jobs ran side by side


class State(Struct):
    request: Request
    status: Status = "queued"
    started_at: str | None = None
    failure: Failure | None = None
    cancelled: bool = False
    phases: list[PhaseRecord] = []
    profile: Profile | None = None
    case_count: int = 0
    device: Device | None = None  # the one that judged last, under the chip's own name
    notes: list[CardNote] = []
    similar_tasks: list[SimilarTask] = []
    selection: list[Choice] = []
    attempts: list[Attempt] = []
    cards_written: list[str] = []
    job_times: dict[str, JobTime] = {}  # by job function

    @property
    def design(self) -> Design | None:
        return self.attempts[-1].design if self.attempts else None

    @property
    def verdicts(self) -> list[CaseVerdict]:
        return self.attempts[-1].verdicts if self.attempts else []

    @property
    def unseen(self) -> list[CaseVerdict]:
        return self.attempts[-1].unseen if self.attempts else []

    @property
    def outcome(self) -> Status:
        """The status that the run has if it ends now."""
        if self.failure:
            return "errored" if self.failure.failure_class == "B" else "failed"
        return "cancelled" if self.cancelled else "passed"

    def final_result(self) -> Result:
        return replace(self.result(), status=self.outcome)

    def result(self) -> Result:
        judged = [verdict for verdict in self.unseen if verdict.status != "refused"]
        return Result(
            status=self.status,
            target=self.request.target,
            failure=self.failure,
            path=self.profile.path if self.profile else None,
            executed_on=self.request.executor if self.verdicts else None,
            soc=self.device.soc if self.device and self.verdicts else None,
            vendor_build=self.attempts[-1].vendor_build if self.attempts else None,
            cases=counts(self.verdicts, self.case_count),
            unseen_sizes=counts(judged, len(judged)),
            attempts=len(self.attempts),
            timing=timing(self.verdicts),
            cards=Cards([note.id for note in self.notes], self.cards_written),
            similar_tasks=self.similar_tasks,
        )


def counts(verdicts: list[CaseVerdict], total: int) -> CaseCounts:
    passed = sum(verdict.status == "passed" for verdict in verdicts)
    return CaseCounts(total, passed, reduced=sum(verdict.reduced_to is not None for verdict in verdicts))


def timing_of(verdict: CaseVerdict) -> CaseTiming | None:
    """Only a case that passed and did some work has a time: the speed of a wrong kernel means nothing."""
    counted = verdict.status == "passed" and verdict.timing and verdict.timing.time_us * verdict.timing.roofline_us > 0
    return verdict.timing if counted else None


def timing(verdicts: list[CaseVerdict]) -> Timing | None:
    times = list(filter(None, map(timing_of, verdicts)))
    if not times:
        return None
    ratio = geometric_mean(each.time_us / each.roofline_us for each in times)
    speedups = [each.speedup for each in times if each.speedup]
    speedup = round(geometric_mean(speedups), 3) if speedups else None
    mean = round(geometric_mean(each.time_us for each in times), 3)
    full_size = not any(verdict.time_is_reduced for verdict in verdicts if timing_of(verdict))
    return Timing(times[0].method, mean, round(ratio, 3), speedup, full_size)


def exit_code(result: Result) -> int:
    """0 passed, 1 failed, 2 bad input, 3 our fault or the environment's; 130 is the shell's code for Ctrl-C."""
    if result.failure and result.failure.kind in get_args(BadInputKind):
        return 2
    return {"passed": 0, "failed": 1, "cancelled": 130}.get(result.status, 3)
