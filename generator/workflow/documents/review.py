"""docs/REVIEW.md: what the judge checked and what came of it, and what nobody has checked."""

from collections.abc import Iterator

from generator.contract import CaseVerdict, Design, FailureKind, Result
from generator.workflow.documents.markdown import code, document, table
from generator.workflow.documents.tables import case_table, quoted, reduced_table
from generator.workflow.state import State
from generator.workflow.wording import executor, plural, vendor_build

# A case that passed went through all of these. One that failed says something only about the check that stopped it.
CHECKS: dict[str, tuple[FailureKind, ...]] = {
    "The result comes from the kernels, not from PyTorch": ("degradation",),
    "The candidate loads, and its Ascend C builds": ("candidate_error", "build", "not_modelled"),
    "The kernels run to their end": (
        "crash",
        "deadlock",
        "assertion",
        "hang",
        "timeout",
        "memory",
        "device_fault",
        "device_hang",
    ),
    "Accesses are in bounds and aligned": ("out_of_bounds", "misaligned"),
    "Buffers fit the on-chip memories": ("capacity",),
    "Flags order all conflicting accesses, between pipes and between cores": ("race",),
    "No flag is left set": ("flag_left",),
    "SIMD stores and loads of one address have a barrier between them": ("missing_barrier",),
    "No result rests on memory that nothing wrote": ("uninitialised",),
    "The inputs are unchanged": ("input_changed",),
    "Every output element is written": ("unwritten",),
    "The outputs match PyTorch's": ("wrong_output", "precision"),
}
QUOTED_FINDINGS = 10
# A device lets most of these pass in silence.
ONLY_EMULATED = ("out_of_bounds", "capacity", "race", "flag_left", "missing_barrier", "uninitialised")


def render(state: State, design: Design) -> str:
    verdicts = [verdict for verdict in state.verdicts + state.unseen if verdict.status != "refused"]
    result, on_device = state.result(), state.device is not None
    checks = {check: kinds for check, kinds in CHECKS.items() if not (on_device and _is_silent(kinds, verdicts))}
    return document(
        [
            f"# Review: {code(state.request.name)}",
            f"Written from the judge's findings on {plural(len(verdicts), 'case')}, all run on {executor(result)}.",
            vendor_build(result.vendor_build),
            "## Checks that ran",
            table(["Check", "Outcome"], [[check, _outcome(kinds, verdicts)] for check, kinds in checks.items()]),
            *_findings(verdicts),
            "## Kernels",
            table(
                ["Kernel", "Dtype", "Cases that ran it"],
                [[code(k.name), k.dtype, str(sum(k.name in v.kernels for v in verdicts))] for k in design.kernels],
            ),
            "## Cases",
            case_table(verdicts, on_device),
            reduced_table(verdicts),
            "## Not checked",
            "\n".join(f"- {item}" for item in _not_checked(result, verdicts)),
        ]
    )


def _findings(verdicts: list[CaseVerdict]) -> Iterator[str]:
    """Cases that fail alike are quoted once."""
    found = {
        (v.failure.kind, v.failure.place): v.failure for v in reversed(verdicts) if v.failure and v.failure.finding
    }
    if found:
        yield "## Findings"
    for failure in list(reversed(found.values()))[:QUOTED_FINDINGS]:
        yield from quoted("Found", failure)


def _is_silent(kinds: tuple[FailureKind, ...], verdicts: list[CaseVerdict]) -> bool:
    return kinds[0] in ONLY_EMULATED and not any(each.failure and each.failure.kind in kinds for each in verdicts)


def _not_checked(result: Result, verdicts: list[CaseVerdict]) -> Iterator[str]:
    if not result.vendor_build or result.vendor_build.status not in ("built", "failed"):
        yield "Building with the vendor's compiler."
    if result.soc:
        yield (
            "Reads out of bounds, overruns of on-chip memory, races, flags left set, missing barriers and reads of "
            "memory that nothing wrote. Only the emulator finds those."
        )
    else:
        yield "Running on an NPU."
        yield "Measured speed. The times in performance.json are estimates."
        yield "Races within one SIMT function, beyond those in UB between the warps of a few of its calls."
        yield "Stale data in the scalar and SIMT data caches."
    if reduced := [verdict.name for verdict in verdicts if verdict.reduced_to]:
        yield f"The numbers of case {', '.join(reduced)} at full size, and reads there of memory that nothing wrote."
    if partly := [verdict.name for verdict in verdicts if verdict.walk and verdict.walk.extent != "whole"]:
        yield f"Some accesses or outputs of case {', '.join(partly)} at full size, as the table above says."
    yield "Anything that needs a reader's judgement, so there is no score."


def _outcome(kinds: tuple[FailureKind, ...], verdicts: list[CaseVerdict]) -> str:
    if failed := [verdict.name for verdict in verdicts if verdict.failure and verdict.failure.kind in kinds]:
        return f"**Failed** on case {', '.join(failed)}"
    passed = sum(verdict.status == "passed" for verdict in verdicts)
    return f"Held on {plural(passed, 'passing case')}" if passed else "Not established: no case passed"
