import textwrap

import pytest

from generator.contract import Request
from generator.judge import Judge, inspect

MODEL = """import torch
class Model(torch.nn.Module):
    def forward(self, x):
        return {result}
    {more}
def get_input_groups():
    return [{cases}]
"""
KERNEL = """import tilelang
import tilelang.ascend.language as T

TILE, CORES = {tile}, 8


@tilelang.jit(target="ascend")
def build():
    n = T.dynamic("n", "int64")

    @T.prim_func
    def {name}(x: T.Tensor((n,), "float32"), y: T.Tensor((n,), "float32"), factor: T.float32, floor: T.float32):
        with T.Kernel(CORES) as core:
            x_ub = T.alloc_shared(({room},), "float32")
            y_ub = T.alloc_shared((TILE,), "float32")
            for step in T.serial(T.ceildiv({tiles} - core, CORES)):
                start = {index}((step * CORES + core) * TILE)
                count = T.alloc_var("int32", init=T.min(n - start, TILE))
                T.copy(x[start : start + count], x_ub[0:count])
                with T.SimdVF():
                    every = T.simd.pset(32)
                    for i in T.serial({vectors}):
                        scaled = T.simd.vmuls(T.simd.vld(x_ub[i * 64]), factor, every)
                        T.simd.vsts(y_ub[i * 64], T.simd.vmaxs(scaled, floor, every), every)
                T.copy(y_ub[0:count], y[start : start + count])

    return {name}
"""
RIGHT = {
    "tile": 2048, "tiles": "T.ceildiv(n, TILE)", "index": "", "room": "TILE", "vectors": "TILE // 64",
    "name": "scale_f32",
}  # fmt: skip
CANDIDATE = """import torch
from design.tile_level.scale import build

def scale(x, y, factor=3.0, floor=-float("inf")):
    if x.numel():
        build()(x.view(-1), y.view(-1), factor, floor)
    return y

class ModelNew(torch.nn.Module):
    {init}
    def forward(self, x):
        y = torch.empty_like(x)
{body}
"""
LOADER = """
import pathlib
SCENARIOS = {}
for path in pathlib.Path(__file__).parent.glob("rows_*.txt"):
    exec(compile(path.read_text(), path, "exec"))
    SCENARIOS[int(path.stem[5:])] = forward
"""


class Bench:
    """A task, by default `3 * x`, and a hand-written candidate whose `forward` has its body from line 13."""

    def __init__(self, sandbox, folder, cache):
        self.sandbox, self.folder, self.cache = sandbox, folder, cache
        self.jobs, self.parallelism = [], sandbox.parallelism
        self.task().kernel().candidate()

    def run(self, job, returns):
        self.jobs.append(job)
        return self.sandbox.run(job, returns)

    def write(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text)
        return self

    def task(self, result="3 * x", cases="[torch.randn(5, 1000)]", more=""):
        return self.write("task/model.py", MODEL.format(result=result, cases=cases, more=more))

    def kernel(self, file="scale", **changes):
        text = KERNEL.format(**RIGHT | changes)
        return self.write(f"new/design/tile_level/{file}.py", text)

    def candidate(self, body="return scale(x, y)", init=""):
        text = CANDIDATE.format(body=textwrap.indent(body, " " * 8), init=init)
        return self.write("new/model_new_tilelang.py", text)

    def cases(self):
        return inspect(self, self.folder / "task", Request("scale", "model.py"), self.folder / "scratch").cases

    def judge(self, full_size=False, seed=None):
        request = Request("scale", "model.py", full_size=full_size)
        task, candidate, scratch = (self.folder / name for name in ("task", "new", "scratch"))
        return Judge(self, task, request, candidate, scratch, self.cache, seed=seed)

    def scenarios(self, bodies, head="", init=""):
        """A candidate whose `forward` has the Nth body for an `x` of N + 1 rows, out of the static check's sight."""
        for number, body in enumerate(bodies, 2):
            self.write(f"new/rows_{number}.txt", f"def forward(self, x, y):\n{textwrap.indent(body, '    ')}\n")
        self.candidate("return SCENARIOS[len(x)](self, x, y)", init)
        main = self.folder / "new/model_new_tilelang.py"
        return self.write(main, main.read_text() + head + LOADER)

    def verdicts(self):
        return self.judge().judge(self.cases())

    def failure(self):
        (verdict,) = self.verdicts()
        assert verdict.status == "failed"
        return verdict.failure


@pytest.fixture(scope="module")
def new_bench(shared_sandbox, build_cache, tmp_path_factory):
    """For scenarios that one verdict covers and many tests read."""
    return lambda: Bench(shared_sandbox, tmp_path_factory.mktemp("bench"), build_cache)


@pytest.fixture
def bench(shared_sandbox, build_cache, tmp_path):
    return Bench(shared_sandbox, tmp_path, build_cache)
