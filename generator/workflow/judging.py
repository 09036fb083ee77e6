"""Phases 4 and 6: has the judge run the latest candidate, and delivers what came of it, pass or fail."""

from collections.abc import Callable

import msgspec
from msgspec.structs import replace

from generator.contract import CaseCounts, CaseVerdict, Device, Failure, FailureError
from generator.devices.discovery import no_device
from generator.emulator.kernel import Kernel
from generator.emulator.project import write_project
from generator.judge import Inspection, Judge, check_environment
from generator.sandbox import remove_tree
from generator.workflow import project, second_opinion, wording
from generator.workflow.context import Step
from generator.workflow.documents import performance, review
from generator.workflow.state import Attempt, counts, timing_of


def inspection(step: Step) -> Inspection:
    return step.folder.load("inspection", Inspection)


def check_executor(step: Step) -> None:
    device = _device(step)
    soc = check_environment(step, step.scratch, device)
    step.state.device = replace(device, soc=soc) if device and soc else None
    step.context.device_answered.set()


def judge_selected(step: Step) -> CaseCounts:
    attempt, judge = step.state.attempts[-1], _own_judge(step)
    selected = {choice.case for choice in step.state.selection}
    cases = [case for case in inspection(step).cases if case.name in selected]
    try:
        attempt.verdicts = judge.judge(cases, _progress(step, "selected cases"), timelines=True)
        _ask_emulator(step, attempt)
    finally:
        _deliver(step, attempt, judge, [])
    _deliver_timelines(step, attempt, judge)
    step.folder.save("kernels", judge.kernels())
    _raise_first_failure(attempt.verdicts)
    return counts(attempt.verdicts, len(cases))


def judge_the_rest(step: Step) -> None:
    attempt, judge, cases = step.state.attempts[-1], _own_judge(step), inspection(step).cases
    judged = {verdict.name for verdict in attempt.verdicts}
    try:
        attempt.verdicts += judge.judge([c for c in cases if c.name not in judged], _progress(step, "other cases"))
        attempt.verdicts.sort(key=lambda verdict: int(verdict.name))
        attempt.unseen = judge.judge_unseen(cases, _progress(step, "unseen sizes"))
        _ask_emulator(step, attempt)
    finally:
        _deliver(step, attempt, judge, step.folder.load("kernels", list[Kernel]))
        step.folder.deliver_json("performance.json", performance.render(step.state))
    _raise_first_failure(attempt.verdicts + attempt.unseen)
    _check_every_kernel_ran(attempt)


def _device(step: Step) -> Device | None:
    request, device = step.state.request, step.context.device
    if request.executor == "emulator":
        return None
    if not device or (device.executor, device.target) != (request.executor, request.target):
        raise no_device(request.target, [])
    return device


def _own_judge(step: Step) -> Judge:
    """A resumed run may be on another host, where the same number is another kind of chip."""
    device, earlier = _device(step), step.state.result().soc
    if device and not step.context.device_answered.is_set():
        check_executor(step)
        if earlier != step.state.result().soc:  # A result names one chip, so it holds no other's verdicts or times.
            step.state.attempts[-1].verdicts = []
    return _judge(step, device)


def _ask_emulator(step: Step, attempt: Attempt) -> None:
    if step.state.device and (failed := second_opinion.wanted(attempt)):
        step.progress("Trying the failed cases on the emulator.")
        second_opinion.add(attempt, failed, _judge(step, None), inspection(step).cases)


def _judge(step: Step, device: Device | None) -> Judge:
    task, request = step.folder.task, project.in_task_folder(step.state.request)
    seed = 0 if request.author == "compiler" else None  # it never looks at data, so its runs can be repeatable
    cache = step.context.cache or step.folder.scratch / "cache"
    return Judge(step, task, request, task, step.scratch, cache, device, seed)


def _progress(step: Step, what: str) -> Callable[[int, int], None]:
    step.progress(f"Judging the {what}.")  # the first count comes only once the kernels are built
    return lambda done, total: step.progress(f"Judged {done} of {total} {what}.")


def _deliver(step: Step, attempt: Attempt, judge: Judge, earlier: list[Kernel]) -> None:
    if judge.kernels() or not earlier:
        attempt.vendor_build = judge.vendor_build()
    result = step.state.result()
    if kernels := list(dict.fromkeys(earlier + judge.kernels())):
        write_project(kernels, step.folder.task, wording.provenance(result))
    facts = {
        "executed_on": result.executed_on,
        "soc": result.soc,
        "vendor_build": result.vendor_build,
        "timing_method": "device" if step.state.device else "model",
        "mode": result.mode,
    }
    step.folder.deliver_json("verdicts.json", facts | {"cases": attempt.verdicts, "unseen_sizes": attempt.unseen})
    if step.state.profile and step.state.profile.path == "simple":
        step.folder.deliver("docs/REVIEW.md", review.render(step.state, attempt.design))


def _deliver_timelines(step: Step, attempt: Attempt, judge: Judge) -> None:
    remove_tree(step.folder.task / "timelines")  # an interrupted phase may have left some
    for verdict in attempt.verdicts:
        if timing_of(verdict) and (timelines := judge.timelines.get(verdict.name)):
            step.folder.deliver(f"timelines/{verdict.name}.json", msgspec.json.encode(timelines))


def _raise_first_failure(verdicts: list[CaseVerdict]) -> None:
    for verdict in verdicts:
        if verdict.status == "failed" and verdict.failure:
            raise FailureError(verdict.failure)


def _check_every_kernel_ran(attempt: Attempt) -> None:
    ran = {
        name for verdict in attempt.verdicts + attempt.unseen if verdict.status == "passed" for name in verdict.kernels
    }
    if missed := [kernel.name for kernel in attempt.design.kernels if kernel.name not in ran]:
        message = f"No case or unseen size reached {', '.join(missed)}, so the operator is not fully verified."
        raise FailureError(Failure("B", "internal", message))
