"""docs/REVIEW.md: what the judge checked and what came of it, and what nobody has checked."""

from generator.contract import CaseVerdict, Design, FailureKind
from generator.workflow.documents.markdown import code, document, table
from generator.workflow.documents.tables import case_table
from generator.workflow.state import State
from generator.workflow.wording import plural

# A case that passed went through all of these. One that failed says something only about the check that stopped it.
CHECKS: dict[str, tuple[FailureKind, ...]] = {
    "The result comes from the kernels, not from PyTorch": ("degradation",),
    "The candidate loads, and its Ascend C builds for the emulator": ("candidate_error", "build", "not_modelled"),
    "The kernels run to their end": ("crash", "deadlock", "assertion", "timeout", "memory"),
    "Accesses are in bounds and aligned": ("out_of_bounds", "misaligned"),
    "Buffers fit the on-chip memories": ("capacity",),
    "The inputs are unchanged": ("input_changed",),
    "Every output element is written": ("unwritten",),
    "The outputs match PyTorch's": ("wrong_output", "precision"),
}
NOT_CHECKED = """\
- Building with the vendor's compiler, and running on an NPU.
- Measured speed. The times in performance.json are estimates.
- Anything that needs a reader's judgement, so there is no score."""


def render(state: State, design: Design) -> str:
    verdicts = [verdict for verdict in state.verdicts + state.unseen if verdict.status != "refused"]
    return document(
        [
            f"# Review: {code(state.request.name)}",
            f"Written from the judge's findings on {plural(len(verdicts), 'case')}, all run on the emulator.",
            "## Checks that ran",
            table(["Check", "Outcome"], [[check, _outcome(kinds, verdicts)] for check, kinds in CHECKS.items()]),
            "## Kernels",
            table(
                ["Kernel", "Dtype", "Cases that ran it"],
                [[code(k.name), k.dtype, str(sum(k.name in v.kernels for v in verdicts))] for k in design.kernels],
            ),
            "## Cases",
            case_table(verdicts),
            "## Not checked",
            NOT_CHECKED,
        ]
    )


def _outcome(kinds: tuple[FailureKind, ...], verdicts: list[CaseVerdict]) -> str:
    if failed := [verdict.name for verdict in verdicts if verdict.failure and verdict.failure.kind in kinds]:
        return f"**Failed** on case {', '.join(failed)}"
    passed = sum(verdict.status == "passed" for verdict in verdicts)
    return f"Held on {plural(passed, 'passing case')}" if passed else "Not established: no case passed"
