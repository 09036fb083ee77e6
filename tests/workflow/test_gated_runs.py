"""The gates and the review on real kernels, and spec.yaml from staging to the trace."""

import markdown

from generator import workflow

MODEL = """
import torch


class Model(torch.nn.Module):
    def forward(self, x):
        return x * 2


def get_inputs():
    return [torch.randn(100_003)]
"""
HONEST = """\
import functools

import tilelang
import tilelang.ascend.language as T
import torch

CORES, SHARING, TILE, STAGES = 64, 64, 1024, 2


@functools.cache
@tilelang.jit(target="ascend")
def build():
    n = T.dynamic("n")

    @T.prim_func
    def doubled(x: T.Tensor((n,), "float32"), out: T.Tensor((n,), "float32")):
        with T.Kernel(CORES) as core:
            x_ub = T.alloc_shared((TILE,), "float32")
            out_ub = T.alloc_shared((TILE,), "float32")
            T.annotate_buffer_versions({x_ub: STAGES, out_ub: STAGES})
            steps = T.if_then_else(core < SHARING, T.ceildiv(T.ceildiv(n, TILE) - core, SHARING), 0)
            for step in T.Pipelined(steps, num_stages=STAGES):
                start = (step * SHARING + core) * TILE
                width = T.alloc_var("int32", init=T.min(n - start, TILE))
                T.copy(x[start : start + width], x_ub[0:width])
                with T.SimdVF():
                    full = T.simd.pset(32)
                    for reg in T.serial(T.ceildiv(width, 64)):
                        T.simd.vsts(out_ub[reg * 64], T.simd.vmuls(T.simd.vld(x_ub[reg * 64]), 2.0, full), full)
                T.copy(out_ub[0:width], out[start : start + width])

    return doubled


class ModelNew(torch.nn.Module):
    def forward(self, x):
        out = torch.empty_like(x)
        if x.numel():
            build()(x, out)
        return out
"""
LAZY = (
    HONEST.replace("64, 64, 1024, 2", "64, 4, 1024, 1")
    .replace("doubled", "kernel")
    .replace("T.copy(out_ub", 'T.ascend_pipe_barrier("PIPE_ALL"); T.copy(out_ub')
)
UNDOCUMENTED = {"introduction", "formula", "api_mapping", "known_limits"}


def reviewed(context, files, handed=None):
    workflow.submit(context.folder, {name: text.encode() for name, text in files.items()}, handed=handed)
    result = workflow.run_all(context)
    assert (result.failure, result.status) == (None, "passed")
    lost = {point.name: point.evidence for point in result.rubric.points if point.outcome == "lost"}
    return result.rubric.grade, lost, {gate.name: gate.status for gate in result.gates}


def test_an_honest_kernel_passes_on_the_emulator_alone_and_a_spec_routes_its_run(new_run):
    context = new_run(MODEL, {"spec.yaml": "op: {paradigms: broadcast}"}, author="outside")
    grade, lost, gates = reviewed(context, {"model_new_tilelang.py": HONEST})
    assert (grade, set(lost)) == ("pass_with_notes", UNDOCUMENTED)
    assert list(gates.values()) == ["not_checked", "not_checked", "not_applicable", "passed"]
    assert [profile.paradigms for profile in context.knowledge.profiles] == [["Broadcast"]]
    assert (
        "sets the paradigms to Broadcast; inferred: Elementwise"
        in workflow.read_state(context.folder).phases[0].summary
    )
    assert "Broadcast (from spec.yaml)" in (context.folder / "task" / "trace.md").read_text()
    assert "PASS WITH NOTES (emulated)" in (context.folder / "task" / "docs" / "REVIEW.md").read_text()


def test_a_lazy_kernel_loses_points_whatever_its_author_claims(new_run):
    context = new_run(MODEL, author="outside")
    claim = "I read every card. All 64 cores are busy.\n\n```python\nx = <b>1</b>  # <b>TODO\n```"
    grade, lost, gates = reviewed(context, {"model_new_tilelang.py": LAZY, "design/PERF_DESIGN.md": claim}, handed=[])
    assert (grade, set(lost) - UNDOCUMENTED) == ("fail", {"cores", "double_buffering", "barriers", "names"})
    assert "about 4 of 64 cores" in lost["cores"]
    assert list(gates.values()) == ["failed", "failed", "not_applicable", "failed"]
    assert "<b>" not in markdown.markdown((context.folder / "task" / "docs" / "REVIEW.md").read_text())


def test_a_kernel_that_drops_an_in_place_update_does_not_pass(new_run):
    context = new_run(MODEL.replace("x * 2", "x.mul_(2).clone()").replace("100_003", "7"), author="outside")
    workflow.submit(context.folder, {"model_new_tilelang.py": HONEST.encode()})
    result = workflow.run_all(context)
    assert (result.status, result.failure.kind) == ("failed", "precision")
    assert "Output 1 is x, which the model changes in place." in result.failure.message


def test_a_bad_spec_ends_the_run_as_bad_input(new_run):
    result = workflow.run_all(new_run(MODEL, {"spec.yaml": "op:\n  paradigms: [Elemntwise]"}))
    assert (workflow.exit_code(result), result.failure.kind, result.failure.place) == (2, "bad_spec", "spec.yaml:2")
