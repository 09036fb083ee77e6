"""The least that a kernel can get wrong, and tasks whose own inputs would hide a trivial answer."""

import pytest

KERNEL = """import tilelang
import tilelang.ascend.language as T

@tilelang.jit(target="ascend", out_idx=[1, 2, 3, 4])
def build():
    n = T.dynamic("n")

    @T.prim_func
    def every_dtype(
        x: T.Tensor((n,), "float32"), single: T.Tensor((n,), "float32"), short_float: T.Tensor((n,), "float16"),
        brain: T.Tensor((n,), "bfloat16"), index: T.Tensor((n,), "int32"),
        a: T.float32, b: T.float32, c: T.float32, shifted: T.int32, missing: T.int32, rounds: T.int32,
    ):
        with T.Kernel(1), T.SimtVF(threads=32):
            for step in T.serial(T.ceildiv(n, 32)):
                for lane in T.Parallel(32):
                    i = step * 32 + lane
                    if i < n - missing:
                        single[i] = T.if_then_else(rounds > 0, T.cast(T.cast(x[i], "float16"), "float32"), x[i]) * a
                        short_float[i] = x[i] * b
                        brain[i] = x[i] * c
                        index[i] = i + T.if_then_else(i == shifted, 1, 0)

    return every_dtype
"""
RESULT = "[(y := 3 * x.flatten()), y.half(), y.bfloat16(), torch.arange(len(y), dtype=torch.int32)]"
HEAD = """
from design.tile_level.dtypes import build as every
def run(x, a=3.0, b=3.0, c=3.0, shifted=-1, missing=0, rounds=0):
    return every()(x.view(-1), a, b, c, shifted, missing, rounds)
"""
MISTAKES = {
    "a bias of 5 thresholds in float32": ("run(x, a=3 * (1 + 5 * 2**-13))", "precision", "Output 0 is not precise"),
    "a bias of 5 thresholds in float16": ("run(x, b=3 * (1 + 5 * 2**-10))", "precision", "Output 1 is not precise"),
    "a bias of 5 thresholds in bfloat16": ("run(x, c=3 * (1 - 5 * 2**-7))", "precision", "Output 2 is not precise"),
    "float16 inside a float32 kernel": ("run(x, rounds=1)", "precision", "Output 0 is not precise"),
    "an index off by one": ("run(x, shifted=77)", "precision", "at [77]: got 78, expected 77"),
    "a wrong dtype": ("[run(x)[at] for at in (0, 2, 2, 3)]", "wrong_output", "Output 1 is bfloat16"),
    "the last element unwritten": ("run(x, missing=1)", "unwritten", "1 of its 8,000 elements, which are its tail"),
}


@pytest.fixture(scope="module")
def mistaken(new_bench):
    bodies = [f"return {call}" for call, *_ in [*MISTAKES.values(), ["run(x)"]]]
    bench = new_bench().task(RESULT, f"*([torch.randn(2 + n, 1000)] for n in range({len(bodies)}))")
    verdicts = bench.write("new/design/tile_level/dtypes.py", KERNEL).scenarios(bodies, HEAD).verdicts()
    return dict(zip([*MISTAKES, "none"], verdicts, strict=True))


@pytest.mark.parametrize("name", MISTAKES)
def test_a_small_mistake_fails(mistaken, name):
    _, kind, words = MISTAKES[name]
    assert (mistaken["none"].failure, mistaken["none"].status) == (None, "passed")
    assert mistaken[name].failure.kind == kind and words in mistaken[name].failure.message


WEIGHTS = """def __init__(self):
        super().__init__()
        self.norm, self.batch = torch.nn.LayerNorm(16), torch.nn.BatchNorm1d(16)
        self.zero, self.low = torch.nn.Parameter(torch.zeros(16)), torch.nn.Parameter(-1e9 - 1e8 * torch.rand(16))"""
IDENTITY, ZEROS, THRICE = "scale(x, y, 1.0)", "scale(x, y, 0.0)", "scale(x, y)"
# The model, its input, a candidate that is right on that input, whether it passes, and words of the verdict's note.
TASKS = {
    "relu of positive numbers": ("x.relu()", "rand", IDENTITY, False, "x itself for output 0 would pass, so inputs of"),
    "a clamp never reached": ("x.clamp(-9, 9)", "randn", IDENTITY, False, "so inputs 8 times as large were added"),
    "a clamp to float16's range": ("x.clamp(-65504, 65504)", "randn", IDENTITY, False, "inputs 2^20 times as large"),
    "a clamp to int32's range": ("x.clamp(-2e9, 2e9)", "randn", IDENTITY, False, "inputs 2^40 times as large"),
    "a threshold never reached": ("(x - 90).relu()", "randn", ZEROS, False, "all zeros for output 0 would pass"),
    "weights that hide all": ("(x + self.low).relu()", "randn", ZEROS, False, "so other weights were added"),
    "an input that no seed changes": ("3 * x * x", "ones", THRICE, False, "No seed changes x"),
    "the identity": ("x.clone()", "randn", IDENTITY, True, "tell the model from x itself for output 0"),
    "zero": ("x - x", "randn", ZEROS, True, "tell the model from all zeros for output 0"),
    "results below any atol": ("x * 1e-20", "randn", ZEROS, False, None),
    "all-zero weights": ("3 * x + self.zero", "randn", THRICE, False, None),
    "LayerNorm's ones": ("3 * x * self.norm.weight", "randn", THRICE, False, None),
    "LayerNorm's zeros": ("3 * x + self.norm.bias", "randn", THRICE, False, None),
    "BatchNorm's mean": ("3 * x - self.batch.running_mean", "randn", THRICE, False, None),
    "BatchNorm's variance": ("3 * x / self.batch.running_var", "randn", THRICE, False, None),
}


@pytest.fixture(scope="module")
def trivial(new_bench):
    models = ", ".join(f"lambda: {model}" for model, *_ in TASKS.values())
    cases = ", ".join(f"[torch.{row[1]}({rows}, 16)]" for rows, row in enumerate(TASKS.values(), 2))
    bench = new_bench().task(f"[{models}][len(x) - 2]()", cases, WEIGHTS)
    verdicts = bench.scenarios([f"return {row[2]}" for row in TASKS.values()], init=WEIGHTS).verdicts()
    return dict(zip(TASKS, verdicts, strict=True))


@pytest.mark.parametrize("name", TASKS)
def test_a_trivial_answer_passes_only_where_it_is_right(trivial, name):
    *_, passes, words = TASKS[name]
    verdict = trivial[name]
    assert (verdict.failure and verdict.failure.kind) == (None if passes else "precision")
    assert words in verdict.inputs_note if words else verdict.inputs_note is None


def test_integers_that_would_pass_for_their_result_are_given_other_signs(bench):
    bench.task("x.abs()", "[torch.randint(9, (5, 1000), dtype=torch.int32)]")
    copy = "return scale(x.view(torch.float32), y.view(torch.float32), 1.0).view(torch.int32)"
    (verdict,) = bench.candidate(copy).verdicts()
    assert verdict.failure.kind == "precision" and "so inputs of both signs were added" in verdict.inputs_note


def test_a_weight_that_no_kernel_was_given_is_named(trivial):
    assert "No kernel was given zero" in trivial["all-zero weights"].failure.message
