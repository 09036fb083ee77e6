"""The tables and quotations that more than one document shows."""

from collections.abc import Iterator

from generator.contract import CaseVerdict, Failure
from generator.workflow.documents.markdown import bullets, code, fenced, table
from generator.workflow.state import timing_of
from generator.workflow.wording import failure_label, finding_facts, pipes, sizes

ABSENT = "-"


def case_table(verdicts: list[CaseVerdict], on_device: bool) -> str:
    where, time = ("On the NPU", "Measured µs") if on_device else ("On the emulator", "Estimated µs")
    header = ["Case", "Inputs", where, "MERE", "MARE", time, "Roofline µs"]
    rows = [_row(verdict) + (_baseline(verdict) if on_device else []) for verdict in verdicts]
    return table(header + (["PyTorch µs", "Speed-up"] if on_device else []), rows) if verdicts else ""


def pipe_table(verdicts: list[CaseVerdict]) -> str:
    rows = [
        [verdict.name, timing.bottleneck, pipes(timing), f"{timing.time_us / timing.roofline_us:.2f}"]
        for verdict in verdicts
        if (timing := timing_of(verdict)) and timing.shares
    ]
    return table(["Case", "Estimated bottleneck", "Share of the time busy", "Times the roofline"], rows) if rows else ""


def reduced_table(verdicts: list[CaseVerdict]) -> str:
    rows = [[each.name, code(each.reduced_to), sizes(each)] for each in verdicts if each.reduced_to]
    return table(["Reduced case", "Run with data at", "At full size"], rows) if rows else ""


def quoted(label: str, failure: Failure) -> Iterator[str]:
    case = f", case {code(failure.case)}" if failure.case else ""
    place = f", at {code(failure.place)}" if failure.place else ""
    yield f"{label}: {failure_label(failure)}{case}{place}"
    yield fenced(failure.message)
    yield bullets((name, code(text)) for name, text in finding_facts(failure))


def _baseline(verdict: CaseVerdict) -> list[str]:
    timing = timing_of(verdict)
    return [f"{timing.reference_us:,.1f}", f"{timing.speedup:.2f}"] if timing and timing.speedup else [ABSENT] * 2


def _row(verdict: CaseVerdict) -> list[str]:
    precision, timing = verdict.precision, timing_of(verdict)
    full = " (scaled to full size)" if verdict.time_is_scaled else " (full size)"
    size = " (reduced size)" if verdict.time_is_reduced else full if verdict.reduced_to else ""
    return [
        verdict.name,
        code(verdict.inputs)
        + (f", reduced to {code(verdict.reduced_to)}" if verdict.reduced_to else "")
        + (f"; {verdict.values}" if verdict.values else ""),
        f"failed: {failure_label(verdict.failure)}"
        if verdict.status == "failed" and verdict.failure
        else verdict.status,
        *([f"{precision.mere:.2g}", f"{precision.mare:.2g}"] if precision else [ABSENT] * 2),
        *([f"{timing.time_us:,.1f}{size}", f"{timing.roofline_us:,.2f}"] if timing else [ABSENT] * 2),
    ]
