import pytest

from generator.judge.data import EXPECTED, Drawing, TaskFiles
from generator.judge.jobs.common import mapped, output_file
from generator.judge.jobs.describing import trial_of
from generator.judge.jobs.drawing import reference
from generator.tasks import load_task
from generator.tasks.observation import observe

LONG_ROWS = """from design.tile_level.other import build as other
if x.shape[1] > {width}:
    other()(x.view(-1), y.view(-1), 3.0, -1e30)
    return y
return scale(x, y)"""


@pytest.fixture
def two_kernels(bench):
    bench.kernel(name="long_rows_f32", file="other")
    return lambda width: bench.candidate(LONG_ROWS.format(width=width))


def test_a_large_case_is_reduced_to_a_size_with_the_same_kernels(two_kernels):
    (verdict,) = two_kernels(20_000).task(cases="[torch.randn(4096, 300_001)]").verdicts()
    assert (verdict.status, verdict.kernels) == ("passed", ["long_rows_f32"])
    assert (verdict.inputs, verdict.reduced_to) == ("x: float32[4096, 300001]", "x: float32[128, 37601]")


def test_a_reduced_case_is_checked_and_timed_at_its_real_size(bench):
    """The kernel counts its tiles in float32, which loses a short tail, and keeps its offset in int32."""
    bench.kernel(tile=16384, tiles="T.ceildiv(T.cast(T.cast(n, 'float32'), 'int64'), TILE)", index="T.int32")
    bench.task(cases="[torch.randn(2**26)], [torch.randn(2**26 + 1)], [torch.randn(2**31 + 2**20)]")
    judge = bench.judge()
    right, tail, wrapped = judge.judge(bench.cases(), timelines=True)

    assert (right.status, right.walk.extent, right.time_is_reduced) == ("passed", "whole", False)
    assert right.reduced_to and right.timing.bytes_moved == right.timing.point.bytes == 2 * 4 * 2**26
    assert judge.timelines["1"][0].kernel_us == pytest.approx(right.timing.time_us, rel=0.01)
    for verdict in (tail, wrapped):
        assert verdict.precision and verdict.status == "failed" and verdict.failure.at_full_size
    assert (tail.failure.kind, tail.failure.place) == ("unwritten", f"output 0 at [{2**26}]")
    assert wrapped.failure.kind in ("out_of_bounds", "unwritten") and "int64" in wrapped.failure.finding.fix


def test_a_kernel_that_no_reduced_size_reaches_does_not_pass(two_kernels):
    failure = two_kernels(2**26).task(cases="[torch.randn(2, 2**27)]").failure()
    assert failure.kind == "too_large" and "--full-size" in failure.message


def test_full_size_runs_the_case_as_it_is(bench):
    bench.task(cases="[torch.randn(2**12 + 1, 2**13)]")
    (verdict,) = bench.judge(full_size=True).judge(bench.cases())
    assert (verdict.status, verdict.reduced_to) == ("passed", None)
    assert verdict.timing.bytes_moved > 2 * 4 * 2**25


def test_unseen_sizes_reach_kernels_that_no_case_does(two_kernels):
    bench = two_kernels(20_000).task(cases="[torch.randn(8, 8)], [torch.randn(16, 16)]")
    judge = bench.judge()
    verdicts = judge.judge_unseen(bench.cases())
    assert [(v.name, v.status) for v in verdicts] == [(f"1.{n + 1}", "passed") for n in range(len(verdicts))]
    assert {"x: float32[1, 1]", "x: float32[0, 3]", "x: float32[2, 40009]"} <= {v.inputs for v in verdicts}
    assert {kernel.name for kernel in judge.kernels()} == {"scale_f32", "long_rows_f32"}


def test_unseen_sizes_catch_a_tail_that_the_cases_hide(bench):
    bench.task(cases="[torch.randn(4, 2048)]").kernel(tiles="n // TILE")
    assert bench.verdicts()[0].status == "passed"
    first = bench.judge().judge_unseen(bench.cases())[0]
    assert (first.status, first.failure.kind, first.failure.case) == ("failed", "unwritten", "1.1")


def test_a_candidate_that_declines_every_other_size_has_its_shapes_hard_coded(bench):
    bench.candidate("if x.shape != (5, 1000): raise NotImplementedError\nreturn scale(x, y)")
    *declined, last = bench.judge().judge_unseen(bench.cases())
    assert {verdict.status for verdict in declined} == {"refused"}
    assert (last.status, last.failure.kind) == ("failed", "degradation") and "hard-coded" in last.failure.message


def test_a_candidate_that_needs_aligned_sizes_is_judged_at_a_multiple(bench):
    bench.candidate("if x.shape[1] % 1000 or x.shape[0] % 5: raise NotImplementedError\nreturn scale(x, y)")
    verdicts = bench.judge().judge_unseen(bench.cases())
    assert [(v.status, v.inputs) for v in verdicts if v.status != "refused"] == [("passed", "x: float32[10, 1000]")]
    assert len({verdict.name for verdict in verdicts}) == len(verdicts)


def test_a_candidate_that_fixes_a_number_of_pieces_is_judged_at_a_nearby_size(bench):
    bench.candidate("if -(-len(x) // 32) != 4: raise NotImplementedError\nreturn scale(x, y)")
    verdicts = bench.task(cases="[torch.randn(128)]").judge().judge_unseen(bench.cases())
    assert [(v.status, v.inputs) for v in verdicts if v.status != "refused"] == [("passed", "x: float32[127]")]


def test_a_candidate_that_fixes_one_axis_has_its_tails_tried_on_the_others(bench):
    bench.candidate("if x.shape[1] != 1024: raise NotImplementedError\nreturn scale(x, y)")
    bench.task(cases="[torch.randn(4, 1024)]").kernel(tiles="n // TILE")
    verdicts = {verdict.inputs: verdict for verdict in bench.judge().judge_unseen(bench.cases())}
    assert verdicts["x: float32[4, 1021]"].status == "refused"
    assert verdicts["x: float32[5, 1024]"].failure.kind == "unwritten"


def test_what_only_a_reduced_size_was_shown_does_not_pass_for_the_full_size(bench):
    body = """large = x.numel() > 2**25
if x.dim() == 1: return scale(torch.zeros_like(x) if large else x, y)
return scale(x, y, 1.0 if large else 3.0)"""
    other_buffer, other_factor = (
        bench.candidate(body).task(cases="[torch.randn(2**26)], [torch.randn(2, 2**25)]").verdicts()
    )
    assert other_buffer.failure.kind == "too_large" and "on the same inputs" in other_buffer.failure.message
    assert "other floating-point arguments, which did not run" in other_factor.walk.note


def test_a_size_may_be_refused_and_one_that_the_model_rejects_is_left_out(bench):
    bench.task("3 * x + 0 * x[torch.ones(1, dtype=torch.long)]")
    bench.candidate("if x.shape[1] > 9999: raise NotImplementedError('too wide')\nreturn scale(x, y)")
    statuses = {v.inputs: v.status for v in bench.judge().judge_unseen(bench.cases())}
    assert statuses.pop("x: float32[2, 40009]") == "refused"
    assert set(statuses.values()) == {"passed"} and "x: float32[1, 1]" not in statuses


def test_a_model_that_rejects_the_reduced_size_is_not_blamed(bench):
    bench.task("3 * x + 0 * x[torch.zeros_like(x[:1], dtype=torch.long) + 2**25]", "[torch.randn(2**26)]")
    failure = bench.failure()
    assert failure.kind == "too_large" and "--full-size" in failure.message and "IndexError" in failure.message


@pytest.mark.parametrize(("purpose", "is_finite"), [("odd", True), ("own", False)])
def test_only_an_unseen_size_is_drawn_smaller_where_pytorch_is_lost_to_overflow(bench, tmp_path, purpose, is_finite):
    task = load_task(
        bench.task("x * 6e4 / 6e4 * x", "[torch.randn(99).half() * 200]").folder / "task", "model.py", None
    )
    trial = trial_of(task, task.cases[0], observe(task, task.cases[0]), purpose)
    (drawn,) = reference(Drawing(TaskFiles(task.folder, "model.py", None), [trial]), tmp_path)
    golden = mapped(tmp_path / EXPECTED, output_file(0, 0, 0, "golden"), drawn.draws[0].outputs[0])
    assert golden.isfinite().all() == is_finite
