"""Sentences that the phases, the documents and the terminal share."""

from generator.contract import CaseCounts, Failure, Result, Timing

CLASSES = {"A": "code", "B": "environment", "C": "repeated", "D": "precision"}


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def cases_passed(cases: CaseCounts, noun: str = "case") -> str:
    reduced = f" ({cases.reduced} at reduced size)" if cases.reduced else ""
    return f"{cases.passed} of {plural(cases.total, noun)}{reduced}"


def estimate(timing: Timing) -> str:
    return (
        f"Estimated, not measured: {timing.geomean_us:,.1f} µs a call (geometric mean, at the sizes that ran), "
        f"{timing.roofline_ratio:.2f} times the roofline."
    )


def failure_label(failure: Failure) -> str:
    return f"class {failure.failure_class} ({CLASSES[failure.failure_class]}), {failure.kind.replace('_', ' ')}"


def verdict(result: Result) -> str:
    """How a finished run went, with no submitted text in it."""
    if result.failure:
        opening = "Failed" if result.status == "failed" else "Could not finish, through no fault found in the task"
        return f"{opening}: {failure_label(result.failure)}."
    if result.status == "cancelled":
        return "Cancelled."
    unseen = f" and {plural(result.unseen_sizes.passed, 'unseen size')}" if result.unseen_sizes.passed else ""
    return f"Passed on the emulator: {cases_passed(result.cases)}{unseen}. It has not run on an NPU."
