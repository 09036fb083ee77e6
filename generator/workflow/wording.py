"""Sentences that the phases, the documents and the terminal share."""

from generator.contract import CaseCounts, CaseVerdict, Failure, Result, Timing, VendorBuild

CLASSES = {"A": "code", "B": "environment", "C": "repeated", "D": "precision"}


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def cases_passed(cases: CaseCounts, noun: str = "case") -> str:
    reduced = f" ({cases.reduced} at reduced size)" if cases.reduced else ""
    return f"{cases.passed} of {plural(cases.total, noun)}{reduced}"


def executor(result: Result) -> str:
    return f"an NPU ({result.soc})" if result.executed_on == "npu" else "the emulator"


def speed(timing: Timing) -> str:
    roofline = f"{timing.roofline_ratio:.2f} times the roofline"
    if timing.method == "model":
        mean = "geometric mean, at the sizes that ran"
        return f"Estimated, not measured: {timing.geomean_us:,.1f} µs a call ({mean}), {roofline}."
    pytorch = f"{timing.speedup:.2f} times as fast as PyTorch" if timing.speedup else "with no time for PyTorch"
    return f"Measured on the device: {timing.geomean_us:,.1f} µs a call (geometric mean), {pytorch}, {roofline}."


def no_time(verdicts: list[CaseVerdict]) -> str:
    reason = next((verdict.timing_error for verdict in verdicts if verdict.timing_error), "")
    return f"No case gave a time. {reason}".strip()


def vendor_build(build: VendorBuild | None) -> str:
    build = build or VendorBuild("untried")
    return {
        "built": f"Built with the vendor's compiler, {build.compiler}.",
        "failed": f"Refused by the vendor's compiler, {build.compiler}.",
        "absent": "Not built with the vendor's compiler: CANN is not installed.",
        "broken": "Not built with the vendor's compiler: CANN is installed but does not work; see `opwright doctor`.",
        "untried": "Not built with the vendor's compiler: the run did not get that far.",
    }[build.status]


def provenance(result: Result) -> str:
    judged = (
        f"Judged on {executor(result)}; ../verdicts.json has the verdicts." if result.executed_on else "Not judged."
    )
    return f"{judged} {vendor_build(result.vendor_build)}{'' if result.soc else ' Not run on an NPU.'}"


def failure_label(failure: Failure) -> str:
    return f"class {failure.failure_class} ({CLASSES[failure.failure_class]}), {failure.kind.replace('_', ' ')}"


def verdict(result: Result) -> str:
    """How a finished run went, with no submitted text in it."""
    if result.failure:
        opening = "Failed" if result.status == "failed" else "Could not finish, through no fault found in the task"
        where = f" on {executor(result)}" if result.soc and result.status == "failed" else ""
        return f"{opening}{where}: {failure_label(result.failure)}."
    if result.status == "cancelled":
        return "Cancelled."
    unseen = f" and {plural(result.unseen_sizes.passed, 'unseen size')}" if result.unseen_sizes.passed else ""
    caveat = " It has not run on an NPU." if result.executed_on == "emulator" else ""
    return f"Passed on {executor(result)}: {cases_passed(result.cases)}{unseen}.{caveat}"
