"""Wrong kernels that the allowance for quantised outputs must not let through. One verdict serves all."""

import pytest

KERNEL = """import tilelang
import tilelang.ascend.language as T


@tilelang.jit(target="ascend")
def build():
    n = T.dynamic("n", "int64")

    @T.prim_func
    def quantise(x: T.Tensor((n,), "float32"), y: T.Tensor((n,), "int32"), bias: T.float32, extra: T.int32):
        with T.Kernel(1), T.SimtVF(threads=1):
            for i in T.serial(n):
                y[i] = T.int32(T.floor(x[i] * T.float32(30.1) + bias)) + extra

    return quantise
"""
HEAD = """
def quantise(x, bias, extra=0):
    out = torch.empty(x.shape, dtype=torch.int32, device="npu")
    build()(x.view(-1), out.view(-1), bias, extra)
    return out
"""
ROUNDED, INDEX = "(x * 30.1).round().int()", "(x * 30.1).floor().int()"
# The model's result, the kernel's bias and what it adds, and whether it passes.
SCENARIOS = {
    "rounds": (ROUNDED, "0.5", True),
    "takes the other side of each boundary": (ROUNDED, "0.5 + 1e-5", True),
    "truncates": (ROUNDED, "0.0", False),
    "is one too high": (ROUNDED, "0.5, 1", False),
    "is a little biased": (ROUNDED, "0.52", False),
    "finds an index": (INDEX, "0.0", True),
    "finds the index before": (INDEX, "0.0, -1", False),
}


@pytest.fixture(scope="module")
def verdicts(new_bench):
    results = ", ".join(result for result, *_ in SCENARIOS.values())
    cases = f"*([torch.randn(2 + n, 2000)] for n in range({len(SCENARIOS)}))"
    bench = new_bench().task(f"({results})[len(x) - 2]", cases).write("new/design/tile_level/scale.py", KERNEL)
    bodies = [f"return quantise(x, {arguments})" for _, arguments, _ in SCENARIOS.values()]
    return dict(zip(SCENARIOS, bench.scenarios(bodies, HEAD).verdicts(), strict=True))


@pytest.mark.parametrize("name", SCENARIOS)
def test_only_a_float_at_a_boundary_may_go_either_way(verdicts, name):
    failure = verdicts[name].failure
    assert (failure and failure.kind) == (None if SCENARIOS[name][2] else "precision")
