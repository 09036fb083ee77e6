"""The tables that more than one document shows."""

from generator.contract import CaseVerdict
from generator.workflow.documents.markdown import code, table
from generator.workflow.state import timing_of
from generator.workflow.wording import failure_label

ABSENT = "-"


def case_table(verdicts: list[CaseVerdict]) -> str:
    header = ["Case", "Inputs", "On the emulator", "MERE", "MARE", "Estimated µs", "Roofline µs"]
    return table(header, map(_row, verdicts)) if verdicts else ""


def _row(verdict: CaseVerdict) -> list[str]:
    precision, timing = verdict.precision, timing_of(verdict)
    return [
        verdict.name,
        code(verdict.inputs) + (f", reduced to {code(verdict.reduced_to)}" if verdict.reduced_to else ""),
        f"failed: {failure_label(verdict.failure)}"
        if verdict.status == "failed" and verdict.failure
        else verdict.status,
        *([f"{precision.mere:.2g}", f"{precision.mare:.2g}"] if precision else [ABSENT] * 2),
        *([f"{timing.time_us:,.1f}", f"{timing.roofline_us:,.2f}"] if timing else [ABSENT] * 2),
    ]
