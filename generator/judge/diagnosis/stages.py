"""The order of a diagnosis, and what each stage may spend."""

import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Literal

from generator.contract import CaseChoice, CaseVerdict, Diagnosis, Failure, FailureError, Reproduction
from generator.judge.diagnosis.data import Findings, Resized
from generator.judge.diagnosis.experiments import Experiments
from generator.judge.diagnosis.lab import Lab, manner
from generator.judge.diagnosis.neighbours import compare_verdicts
from generator.judge.diagnosis.shrinking import Search

QUICK_BUILDS, DEEP_BUILDS, EXPERIMENT_BUILDS = 2, 6, 3
WITH_TENSORS = {"precision", "unwritten"}
# Another try at these would cost minutes or a device, or would say nothing of the candidate.
NOT_REPEATED = {"timeout", "memory", "hang", "too_large", "device_fault", "device_hang"}
NOT_REPEATED |= {"unsupported", "model_error", "bad_case", "environment", "not_modelled", "internal"}
MISSING_NAME = re.compile(r"(?:\S+: )?(?:Import|ModuleNotFound|Name|Attribute|Syntax)Error\b")


class Inquiry:
    """One diagnosis. A job that fails on the way ends it early, with what was found until then."""

    def __init__(self, lab: Lab, deep: bool) -> None:
        assert lab.failed.failure
        self._lab, self._failed, self._failure, self._deep = lab, lab.failed, lab.failed.failure, deep
        self._findings = Findings()
        self._search: Search | None = None
        self._note: str | None = None

    def diagnose(self, verdicts: Sequence[CaseVerdict], command: str) -> Diagnosis:
        sized = _depends_on_size(self._failure)
        if sized and self._failure.kind not in NOT_REPEATED and not self._failure.at_full_size:
            try:
                self._investigate(self._lab.resize())
            except FailureError as error:
                self._note = f"The diagnosis stopped early: {error.failure.message[:300]}"
        findings = self._findings
        stage: Literal["quick", "deep"] = "deep" if self._deep else "quick"
        findings.extend(compare_verdicts(self._failed, verdicts))
        smallest = self._reproduction(command) if sized else None
        return Diagnosis(stage, findings.spread, smallest, findings.clues, findings.ruled_out, self._note)

    def _investigate(self, start: Resized) -> None:
        self._lab.allowance = DEEP_BUILDS if self._deep else QUICK_BUILDS
        self._search = search = Search(self._lab, start)
        with ThreadPoolExecutor(1) as pool:
            examined = pool.submit(self._examine, start)
            search.run()
            examined.result()
        if self._lab.needed_builds and not self._lab.allowance:
            self._note = self._note or "Other sizes need other kernels, so only a few were built and tried."
        if self._failed.precision and self._findings.could_be_rounding():
            Experiments(self._lab, start, self._findings).growth()
        if self._deep and self._failure.kind in WITH_TENSORS:
            self._experiment(start, search)

    def _examine(self, start: Resized) -> None:
        if self._failure.kind not in WITH_TENSORS:
            return
        numerical = self._failure.kind == "precision"
        jobs = ["examine", "find_intermediate"] if self._deep and numerical else ["examine"]
        again, findings = self._lab.examine(start.failing, jobs)
        if again and manner(again) == manner(self._failed):
            self._findings.extend(findings)
        else:
            self._note = "The case did not fail in the same way when it ran again on the same inputs."

    def _experiment(self, start: Resized, search: Search) -> None:
        self._lab.allowance = EXPERIMENT_BUILDS
        experiments = Experiments(self._lab, start, self._findings)
        experiments.alignment()
        experiments.tiles()
        if self._failure.kind == "precision":
            experiments.simple_inputs(start.failing, search.smallest)

    def _reproduction(self, command: str) -> Reproduction:
        failed, search = self._failed, self._search
        choice = CaseChoice(failed.name, tuple(failed.sizes), failed.seed)
        inputs, tried = failed.reduced_to or failed.inputs, search.tried if search else 0
        if self._failure.at_full_size:  # only the case's own size is reduced and then walked
            choice, inputs = CaseChoice(failed.name, None, failed.seed), failed.inputs
        elif search:
            choice, inputs = CaseChoice(failed.name, tuple(search.smallest.sizes), failed.seed), search.smallest.inputs
        return Reproduction(str(choice), inputs, f"{command} --case {choice}", tried)


def _depends_on_size(failure: Failure) -> bool:
    """Not if the code itself is unusable. Another error of its Python, such as a failed assertion, may."""
    if failure.kind == "candidate_error":
        return not MISSING_NAME.match(failure.message)
    return failure.kind not in ("build", "degradation")
