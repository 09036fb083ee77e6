"""Runs a failed case again, at other sizes or on other inputs, through the judge's own jobs."""

import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import count

from msgspec.structs import replace

from generator.contract import CaseVerdict, Failure, FailureError
from generator.judge import data
from generator.judge.batch import Batch, batches, verdict
from generator.judge.builds import Builds
from generator.judge.data import Built, Comparing, Entry, Replayed, TaskFiles, Trial
from generator.judge.device import DeviceJobs
from generator.judge.diagnosis.data import Examining, Findings, Lengths, Resized, Resizing
from generator.judge.planning import Call
from generator.judge.runner import Runner

Record = Callable[[list[Trial]], tuple[list[Call], list[bytes]]]
OUTPUT = re.compile(r"output (\d+)")


def manner(failed: CaseVerdict) -> object:
    """Equal for two verdicts that failed in the same way: a place in code counts, and an element's index does not."""
    failure = failed.failure
    return failure and (failure.kind, (failure.place or "").partition(" at ")[0], failed.precision is None)


class Experiment(Batch):
    """A batch whose times nobody reads."""

    def _add_baselines(self, entries: list[Entry]) -> None:
        pass


class Examination(Experiment):
    """Looks into one call's tensors before they are deleted."""

    with_writers = True
    jobs: Sequence[str] = ()
    findings: Findings | None = None

    def _compare(self, pairs: list[tuple[Entry, Replayed]]) -> Comparing:
        results, inputs = super()._compare(pairs), self._left("reference", data.INPUTS)
        failure = self.verdicts[-1].failure
        if failure and (output := OUTPUT.match(failure.place or "")):
            self.findings = Findings()
            for job in self.jobs:
                model = [self.task.folder] if job == "find_intermediate" else []
                readable = [inputs, results.expected, results.actual, *model]
                argument = Examining(self.task, results, inputs, int(output[1]))
                trials = [self.calls[0].trial]
                self.findings.extend(self.runner.run(job, argument, Findings, self.folder / job, readable, trials))
        return results


class Lab:
    """A new size may need a new kernel, which costs about a second, so builds are rationed."""

    def __init__(
        self,
        runner: Runner,
        task: TaskFiles,
        builds: Builds,
        device: DeviceJobs | None,
        record: Record,
        failed: CaseVerdict,
    ) -> None:
        self._runner, self._task, self._builds, self._device, self._recorder = runner, task, builds, device, record
        self.failed = failed
        self._numbers = count(1)
        self.allowance = 0  # of kernels that may still be built
        self.needed_builds = False  # some size launched a kernel that had not been built

    def resize(self, wanted: Sequence[Lengths] = ()) -> Resized:
        resizing = Resizing(self._task, self.failed.name, self.failed.sizes, list(wanted))
        resized = self._runner.run("resize", resizing, Resized, self._runner.folder(), [self._task.folder])
        if len(resized.trials) != len(wanted) or any(len(lengths) != len(resized.axes) for lengths in wanted):
            raise FailureError(Failure("A", "crash", "The resize job answered for other sizes than it was given."))
        return resized

    def examine(self, trial: Trial, jobs: Sequence[str]) -> tuple[CaseVerdict | None, Findings]:
        calls, programs = self._record([trial])
        batch = Examination(self._runner, self._task, calls, partial(self._built, programs), self._device, False, 1)
        batch.jobs = jobs
        return next(iter(batch.judge()), None), batch.findings or Findings()

    def run(self, trials: Sequence[Trial | None], builds: int = 2) -> list[CaseVerdict | None]:
        """None for a trial that did not run. The earlier trials have first call on the `builds` new kernels."""
        named = [trial and replace(trial, name=f"{trial.case}.{next(self._numbers)}") for trial in trials]
        if not any(named):
            return [None] * len(named)
        calls, programs = self._record([trial for trial in named if trial])
        verdicts = [verdict(call, call.script.failure) for call in calls if call.script.failure]
        runnable = self._affordable([call for call in calls if not call.script.failure], programs, builds)
        width, built = self._runner.sandbox.parallelism, partial(self._built, programs)
        work = [
            Experiment(self._runner, self._task, each, built, self._device, False, 1)
            for each in batches(runnable, width)
        ]
        with ThreadPoolExecutor(width) as pool:
            verdicts += [each for judged in pool.map(Batch.judge, work) for each in judged]
        by_name = {each.name: each for each in verdicts if not _is_ours(each.failure)}
        return [by_name.get(trial.name) if trial else None for trial in named]

    def _record(self, trials: list[Trial]) -> tuple[list[Call], list[bytes]]:
        calls, programs = self._recorder(trials)
        return [call.seeded(self.failed.seed or 0) for call in calls], programs

    def _built(self, programs: list[bytes], number: int) -> Built:
        return self._builds.kernel(programs[number])

    def _affordable(self, calls: list[Call], programs: list[bytes], builds: int) -> list[Call]:
        missing = {number for number, program in enumerate(programs) if not self._builds.has(program)}
        self.needed_builds |= bool(missing)
        kept = []
        for call in calls:
            new = missing.intersection(call.programs)
            if not new or (builds > 0 and len(new) <= self.allowance):
                self.allowance, builds, missing = self.allowance - len(new), builds - len(new), missing - new
                kept.append(call)
        return kept


def _is_ours(failure: Failure | None) -> bool:
    """Such a failure says nothing about the candidate."""
    return failure is not None and failure.failure_class == "B"
