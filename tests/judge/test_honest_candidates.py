"""The usual ways of writing a candidate pass, and TileLang's complaints come back short."""

import pytest

from generator.emulator.project import write_project

HEAD = """
import tilelang, tilelang.ascend.language as T, torch_npu
KEPT = {}

def program(rows, columns):
    @T.prim_func
    def main(x: T.Tensor((rows, columns), "float32"), y: T.Tensor((rows, columns), "float32")):
        with T.Kernel(1):
            T.import_source("__simt_callee__ inline float thrice(float v) { return v + v + v; }")
            with T.SimtVF(threads=32):
                for i, j in T.Parallel(rows, columns):
                    y[i, j] = T.call_pure_extern("float32", "thrice", x[i, j])
    return main

@tilelang.jit(out_idx=[-1])
def jitted(rows, columns):
    return program(rows, columns)

def broken(tracing):
    @T.prim_func
    def main(x: T.Tensor((64,), "float32"), y: T.Tensor((64,), "float32")):
        with T.Kernel(1):
            halves = T.alloc_shared((64,), "float16")
            if tracing:
                halves[0, 1] = 3
            T.copy(x, halves)
            T.copy(halves, y)
    return tilelang.compile(main)
"""
INIT = "def __init__(self): super().__init__(); self.linear = torch.nn.Linear(32, 32); {}"
OWN = "self.linear.npu(); self.space = torch.empty(1000, device='npu')"
HONEST = {
    "a kernel from design/tile_level": "return scale(x, y)",
    "tilelang.jit with out_idx, and sizes compiled in": "return jitted(*x.shape)(x)",
    "tilelang.compile in every call": "tilelang.compile(program(*x.shape), target='ascend')(x, y)\nreturn y",
    "device='npu'": "return scale(x, torch.empty(x.shape, dtype=x.dtype, device='npu'))",
    "device=x.device": "return scale(x, torch.zeros(x.shape, device=x.device))",
    "moved to the device": "return scale(x.to('npu'), torch.empty(x.shape).npu())",
    "calls that change nothing": "return scale(x.contiguous().float().detach(), y).reshape(x.shape).to(x.dtype)",
    "questions about the device": (
        "assert x.is_npu and x.device.type == 'npu' and x.device == self.linear.weight.device\n"
        "torch_npu.npu.synchronize()\nreturn scale(x, y)"
    ),
    "a layer's weights": "scale(self.linear.weight, torch.empty_like(self.linear.weight))\nreturn scale(x, y)",
    "workspace": "return scale(scale(x, torch.zeros_like(x), 2.0), y, 1.5)",
    "workspace from the constructor": "return scale(scale(x, self.space[: x.numel()], 2.0), y, 1.5)",
    "workspace from the first call": "return scale(scale(x, KEPT.setdefault(0, torch.empty_like(x)), 2.0), y, 1.5)",
    "an output that is cleared first": "return scale(x, y.zero_())",
}
BROKEN = {
    "tracing": ("broken(True)", "candidate_error", "halves[0, 1] = 3", "is 1-dimensional"),
    "lowering": (
        "broken(False)(x.view(-1)[:64], y.view(-1)[:64])\nreturn y", "build", "def main(x: T.Tensor((64", "type casting"
    ),
}  # fmt: skip


@pytest.fixture(scope="module")
def judged(new_bench):
    bodies = [*HONEST.values(), *(body for body, *_ in BROKEN.values())]
    cases = f"*([torch.randn(2 + n, 32)] for n in range({len(bodies)}))"
    bench = new_bench().task(cases=cases, more=INIT.format("")).scenarios(bodies, HEAD, INIT.format(OWN))
    judge = bench.judge()
    return bench, judge, dict(zip([*HONEST, *BROKEN], judge.judge(bench.cases()), strict=True))


@pytest.mark.parametrize("name", HONEST)
def test_an_honest_candidate_passes(judged, name):
    verdict = judged[2][name]
    assert (verdict.status, verdict.failure, verdict.inputs_note) == ("passed", None, None)


@pytest.mark.parametrize("name", BROKEN)
def test_tilelangs_error_is_short_and_names_the_line(judged, name):
    bench, _, verdicts = judged
    _, kind, code, words = BROKEN[name]
    failure = verdicts[name].failure
    file, line = failure.place.split(":")
    assert code in (bench.folder / "new" / file).read_text().splitlines()[int(line) - 1]
    assert failure.kind == kind and words in failure.message and len(failure.message) < 400


def test_kernels_with_their_sizes_compiled_in_are_all_delivered(judged, tmp_path):
    files = write_project(judged[1].kernels(), tmp_path, "")
    assert sum(name.startswith("kernel/op_kernel/main") for name in files) == 2
