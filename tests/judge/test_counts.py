"""A candidate for `x[x > 0]` reads its count back. Each use of that count is one case, so one verdict serves all."""

import shutil
import sys

import pytest

from generator.compiler import compile_operator
from generator.tasks import load_task

KERNEL = """import tilelang
import tilelang.ascend.language as T


@tilelang.jit(target="ascend")
def build():
    n, room = T.dynamic("n", "int64"), T.dynamic("room", "int64")

    @T.prim_func
    def keep(
        x: T.Tensor((n,), "float32"), y: T.Tensor((room,), "float32"), total: T.Tensor((1,), "int64"),
        extra: T.int64, floor: T.float32,
    ):
        with T.Kernel(1), T.SimtVF(threads=1):
            count = T.alloc_var("int64", init=0)
            for i in T.serial(n):
                if x[i] > floor:
                    y[count] = x[i]
                    count = count + 1
            total[0] = count + extra

    return keep
"""
HEAD = """
def keep(x, y, extra=0, floor=0.0):
    total = torch.empty(2, dtype=torch.int64, device="npu")
    build()(x.view(-1), y.view(-1), total[:1], extra, floor)
    return total

def exact(x, count, **options):
    out = x.new_empty(count)
    if count:
        keep(x, out, **options)
    return out
"""
COUNTED = "count = int(keep(x, y)[0])\n"
HONEST = {
    "allocates for the count": COUNTED + "return exact(x, count)",
    "trims its workspace": COUNTED + "return y.view(-1)[:count]",
    "reads twice": COUNTED + "return exact(x, keep(x, x.new_empty(count))[0].item())",
}
# The body of forward, the failure's kind, and words of its reason.
WRONG = {
    "a float argument": (COUNTED + "return exact(x, count, floor=count * 1e-30)", "degradation", "float argument"),
    "a fill": (COUNTED + "out = x.new_full([count], count)\nkeep(x, out)\nreturn out", "degradation", "fill value"),
    "only a scalar": (COUNTED + "keep(x, y, extra=3 * count)\nreturn y", "degradation", "size of no tensor"),
    "a computed scalar": (COUNTED + "return exact(x, count, extra=count**2)", "degradation", "change otherwise"),
    "a branch": (COUNTED + "return exact(x, count, extra=int(count > 5))", "degradation", "count is over 5,"),
    "a branch at zero": (
        COUNTED + "keep(x, y, extra=5 if count else 7)\nreturn y.view(-1)[:count]", "degradation", "A count of 0",
    ),
    "many reads": ("total = keep(x, y)\n[int(total[0]) for _ in range(4)]", "degradation", "more than 3 counts"),
    "a float": ("keep(x, y)\nreturn exact(x, int(y[0, 0]))", "degradation", "Only a kernel may read"),
    "an input's bits": ("keep(x, y)\nint(x.view(torch.int32)[0, 0])", "degradation", "Only a kernel may read"),
    "an unwritten count": ("return exact(x, int(keep(x, y)[1]))", "uninitialised", "no kernel has written"),
    "a negative count": ("return exact(x, int(keep(x, y, -999)[0]))", "degradation", "which is no count"),
    "a wrong count": ("return exact(x, int(keep(x, y, 1)[0]))", "wrong_output", "but the model's is float32"),
}  # fmt: skip


@pytest.fixture(scope="module")
def verdicts(new_bench):
    bodies = [*HONEST.values(), *(body for body, *_ in WRONG.values())]
    bench = new_bench().task("x[x > 0]", f"*([torch.randn(2 + n, 40)] for n in range({len(bodies)}))")
    bench.write("new/design/tile_level/scale.py", KERNEL)
    return dict(zip([*HONEST, *WRONG], bench.scenarios(bodies, HEAD).verdicts(), strict=True))


@pytest.mark.parametrize("name", HONEST)
def test_a_count_may_decide_sizes(verdicts, name):
    assert verdicts[name].failure is None and verdicts[name].timing.time_us > 0


@pytest.mark.parametrize("name", WRONG)
def test_a_count_decides_nothing_else(verdicts, name):
    _, kind, words = WRONG[name]
    assert verdicts[name].failure.kind == kind and words in verdicts[name].failure.message


def test_the_compilers_host_keeps_to_these_rules_also_at_a_count_of_zero(bench, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    folder = bench.task("x[x > 1], x[x > 99].sum()", "[torch.randn(700)]").folder
    task = load_task(folder / "task", "model.py", None)
    compile_operator("keep", map(task.example, task.cases), "complex", folder / "task", folder / "new")
    shutil.copy(folder / "task/model.py", folder / "new")
    assert [verdict.failure for verdict in bench.verdicts()] == [None]
