import pytest

from generator.contract import FailureError


def started(bench, name):
    return [job for job in bench.jobs if job.function.endswith(f":{name}")]


def test_a_read_of_workspace_that_no_kernel_wrote_is_named(bench):
    assert bench.candidate("return scale(torch.empty_like(x), y)").failure().kind == "uninitialised"


def test_a_good_kernel_passes_every_case_and_leaves_no_tensors(bench):
    bench.task(cases="[torch.randn(5, 1000)], [torch.rand(1)], [torch.randn(0, 3)], [torch.randn(3, 900_001)]")
    judge, progress = bench.judge(), []
    verdicts = judge.judge(bench.cases(), lambda *done: progress.append(done))
    assert [(v.name, v.status, v.failure) for v in verdicts] == [(name, "passed", None) for name in "1234"]
    assert (verdicts[0].inputs, verdicts[0].kernels, verdicts[2].kernels) == ("x: float32[5, 1000]", ["scale_f32"], [])
    assert verdicts[0].precision.max_error == 0 and verdicts[0].timing.bytes_moved == 2 * 4 * 5000
    assert [kernel.name for kernel in judge.kernels()] == ["scale_f32"]
    assert progress[-1] == (4, 4)
    assert sum(file.stat().st_size for file in (bench.folder / "scratch").rglob("*") if file.is_file()) < 1000


def test_a_dropped_tail_is_named_with_its_case_and_range(bench):
    bench.task(cases="[torch.randn(2, 2048)], [torch.randn(5, 1000)]").kernel(tiles="n // TILE")
    aligned, ragged = bench.verdicts()
    assert (aligned.status, ragged.status) == ("passed", "failed")
    failure = ragged.failure
    assert (failure.failure_class, failure.kind, failure.case) == ("A", "unwritten", "2")
    assert failure.place == "output 0 at [4, 96] to [4, 999]"
    assert "its tail" in failure.message


def test_a_wrong_constant_is_a_precision_failure_with_the_worst_element(bench):
    failure = bench.task(cases="[torch.arange(-1.0, 101.0)]").candidate("return scale(x, y, 3.01)").failure()
    assert (failure.failure_class, failure.kind, failure.case) == ("D", "precision", "1")
    assert failure.place == "output 0 at [101]"
    assert "got 301, expected 300" in failure.message


def test_a_ub_overrun_names_the_kernels_line(bench):
    judge = bench.kernel(vectors="TILE // 64 + 1").judge()
    (verdict,) = judge.judge(bench.cases())
    assert (verdict.failure.failure_class, verdict.failure.kind, verdict.failure.case) == ("A", "out_of_bounds", "1")
    path, line = verdict.failure.place.split(":")
    assert path == "kernel/op_kernel/scale_f32.asc"
    assert "a read runs out of x_ub into y_ub" in verdict.failure.message
    (side,) = verdict.failure.finding.sides
    assert "vlds" in side.code
    assert side.code.startswith(judge.kernels()[0].source.splitlines()[int(line) - 1].strip())


def test_a_kernel_that_tilelang_refuses_fails_its_case(bench):
    failure, place = bench.kernel(room="TILE * 40").failure(), "design/tile_level/scale.py:12"
    assert (failure.failure_class, failure.kind, failure.case, failure.place) == ("A", "build", "1", place)
    assert "capacity" in failure.message and len(failure.message) < 700


def test_inputs_of_one_sign_are_also_tried_with_both(bench):
    bench.task("x.relu()", "[torch.rand(5, 1000)]")
    assert "both signs" in bench.candidate("return scale(x, y, 1.0)").failure().message
    assert bench.candidate("return scale(x, y, 1.0, 0.0)").verdicts()[0].status == "passed"


@pytest.mark.parametrize("result", ["3 * x.sqrt() ** 2", "3 * x + (x < 0) / x"])
def test_signs_stay_as_they_are_where_the_task_needs_them(bench, result):
    assert bench.task(result, "[torch.rand(5, 1000)]").verdicts()[0].status == "passed"


def test_a_degraded_candidate_is_refused_before_it_runs(bench):
    with pytest.raises(FailureError, match="type 3"):
        bench.candidate("return torch.mul(x, 3)").verdicts()
    assert not started(bench, "record")


def test_both_sides_get_the_same_random_weights(bench):
    init = "def __init__(self): super().__init__(); self.w = torch.nn.Parameter(torch.ones(5, 1000))"
    bench.task("3 * self.w", more=init)
    assert bench.candidate("return scale(self.w, y)", init).verdicts()[0].status == "passed"
    assert bench.candidate("return scale(torch.ones_like(x), y)", init).failure().kind == "degradation"


def test_postprocessing_applies_to_both_sides(bench):
    bench.task(more="def postprocess_output(self, output, inputs): return output.abs()[1:]")
    assert bench.candidate("return scale(x, y, -3.0)").verdicts()[0].status == "passed"
    assert bench.candidate("return scale(x, y, -2.0)").failure().kind == "precision"


def test_a_model_that_raises_only_on_data_is_the_tasks_fault(bench):
    failure = bench.task("3 * x[torch.full([5], 7)]").failure()
    assert (failure.kind, failure.case, failure.place) == ("model_error", "1", "model.py:4")


def test_neither_the_candidate_nor_its_kernels_can_read_the_reference(bench):
    bench.verdicts()
    (reference,), (record,), (replay,), (compare,) = (
        started(bench, n) for n in ("reference", "record", "replay", "compare")
    )
    for path in [*record.readable, record.scratch, *replay.readable, replay.scratch]:
        assert not (reference.scratch / "expected").is_relative_to(path)
    for path in [*replay.readable, *compare.readable]:
        assert not path.is_relative_to(bench.folder / "new") and not path.is_relative_to(bench.folder / "task")


def test_a_job_that_dies_names_its_case(bench):
    cases = bench.task(cases="[torch.randn(3)], [torch.randn(4)]").cases()
    bench.candidate("if len(x) == 4: __import__('os').abort()\nreturn scale(x, y)")
    with pytest.raises(FailureError) as raised:
        bench.judge().judge(cases)
    failure = raised.value.failure
    assert (failure.kind, failure.case, failure.place) == ("crash", "2", "model_new_tilelang.py:13")


def test_a_kernel_is_lowered_and_built_once(bench):
    bench.verdicts()
    bench.jobs.clear()
    assert bench.judge().judge_unseen(bench.cases())
    assert not started(bench, "lower") and not started(bench, "build")
