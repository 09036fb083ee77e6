"""A finding, and the sizes at which a case was verified and timed, reach every text that describes a run."""

import markdown
import pytest

from generator.contract import (
    CaseTiming,
    CaseVerdict,
    Design,
    Failure,
    KernelFinding,
    PhaseRecord,
    Request,
    Side,
    Walk,
)
from generator.workflow import terminal
from generator.workflow.documents import performance, readme, review, trace
from generator.workflow.folder import RunFolder
from generator.workflow.state import Attempt, State

DESIGN = Design(1, [], [])


def ended(verdicts, failure=None):
    phases = [PhaseRecord(n, "Phase", "failed" if failure and n == 4 else "passed") for n in range(8)]
    state = State(Request("scale", "model.py"), failure=failure, phases=phases, attempts=[Attempt(DESIGN, verdicts)])
    state.status, state.case_count = state.outcome, len(verdicts)
    return state


def test_a_finding_is_given_whole_and_stays_text(tmp_path, capsys):
    sides = Side("AIV 0 of block 3", "MTE2", "write", 40, "copy(<b>x</b>);"), Side("AIV 0 of block 3", "V", "read", 44)
    finding = KernelFinding(sides, "read_after_write", "x_ub", "UB", "Wait for MTE2.")
    failure = Failure("A", "race", "a race", "1", "kernel/op_kernel/scale.asc:44", finding, at_full_size=True)
    state = ended([CaseVerdict("1", "x: float32[4096]", "failed", "x: float32[64]", failure=failure)], failure)
    RunFolder(tmp_path).save("run", state)
    terminal.report(tmp_path, None, as_json=False)
    documents = [trace.render(state), review.render(state), readme.render(state, tmp_path)]
    for text in [*documents, capsys.readouterr().out]:
        for fact in ("read after write", "x_ub in UB", "pipe MTE2, line 40", "pipe V, line 44", "Wait for MTE2."):
            assert fact in text
        assert "at full size" in text
    assert not any("<b>" in markdown.markdown(text) for text in documents)


@pytest.mark.parametrize(("timed", "shape"), [(True, "x: float32[4096]"), (False, "x: float32[64]")])
def test_the_size_that_was_timed_is_told_from_the_one_that_was_verified(timed, shape):
    timing = CaseTiming(10.0, 5.0, "HBM", 1, 0, shares={"MTE2": 0.4, "HBM": 0.8})
    walk = Walk("whole" if timed else "none", timed, [], "What the walk did.")
    state = ended([CaseVerdict("1", "x: float32[4096]", "passed", "x: float32[64]", timing=timing, walk=walk)])
    (case,) = performance.render(state)["per_case"]
    assert (case["shape"], case["verified_shape"], case["pipe_shares"]) == (shape, "x: float32[64]", timing.shares)
    text = trace.render(state)
    assert ("with reduced sizes" in text, "10.0 (full size)" in text) == (not timed, timed)
    assert "HBM 80%, MTE2 40%" in text and walk.note in text


def test_a_scaled_time_is_marked_in_the_table_of_cases():
    timing, walk = CaseTiming(10.0, 5.0, "HBM", 1, 0), Walk("partial", True, ["data"], "", scaled=True)
    state = ended([CaseVerdict("1", "x: float32[4096]", "passed", "x: float32[64]", timing=timing, walk=walk)])
    assert "10.0 (scaled to full size)" in trace.render(state)
