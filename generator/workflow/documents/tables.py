"""The tables that more than one document shows."""

from generator.contract import CaseVerdict
from generator.workflow.documents.markdown import code, table
from generator.workflow.state import timing_of
from generator.workflow.wording import failure_label

ABSENT = "-"


def case_table(verdicts: list[CaseVerdict], on_device: bool) -> str:
    where, time = ("On the NPU", "Measured µs") if on_device else ("On the emulator", "Estimated µs")
    header = ["Case", "Inputs", where, "MERE", "MARE", time, "Roofline µs"]
    rows = [_row(verdict) + (_baseline(verdict) if on_device else []) for verdict in verdicts]
    return table(header + (["PyTorch µs", "Speed-up"] if on_device else []), rows) if verdicts else ""


def _baseline(verdict: CaseVerdict) -> list[str]:
    timing = timing_of(verdict)
    return [f"{timing.reference_us:,.1f}", f"{timing.speedup:.2f}"] if timing and timing.speedup else [ABSENT] * 2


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
