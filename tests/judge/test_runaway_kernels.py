"""A kernel that spins or crashes fails its case, and the same job and sandbox go on to pass others."""

from generator.judge.batch import shares

KERNEL = """import tilelang
import tilelang.ascend.language as T


@tilelang.jit(target="ascend")
def build():
    n = T.dynamic("n", "int64")

    @T.prim_func
    def scale(x: T.Tensor((n,), "float32"), y: T.Tensor((n,), "float32"), factor: T.float32, floor: T.float32):
        with T.Kernel(1), T.SimtVF(threads=32):
            at = T.alloc_var("int64", init=T.get_thread_binding())
            while at < n:
                y[at] = x[at] * factor
                at = at + T.if_then_else(n == 7, 0, 32) + T.truncdiv(T.int64(5), (n - 9) * (n + 2))

    return scale
"""


def test_a_spin_and_a_crash_get_verdicts_with_their_lines(bench):
    bench.write("new/design/tile_level/scale.py", KERNEL)
    judge = bench.task(cases="[torch.randn(7)], [torch.randn(9)], [torch.randn(100)]").judge()
    spin, crash, good = judge.judge(bench.cases())
    assert (spin.failure.kind, crash.failure.kind, good.status) == ("hang", "crash", "passed")
    lines = judge.kernels()[0].source.split("\n")
    for verdict, code in (spin, "while"), (crash, " / "):
        assert code in lines[int(verdict.failure.place.rpartition(":")[2]) - 1]
        assert "AIV 0 of block 0" in verdict.failure.message
    assert [verdict.status for verdict in bench.task(cases="[torch.randn(50)]").verdicts()] == ["passed"]


def test_only_a_batch_with_most_of_the_work_takes_more_cores():
    assert shares([900, 60, 40], parallelism=2) == [2, 1, 1]
    assert shares([520, 480], parallelism=2) == [1, 1]
    assert shares([500, 250, 250], parallelism=8) == [4, 2, 2]
