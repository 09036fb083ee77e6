"""Each test reproduces, by running emitted Ascend C on the emulator, the claim of the card that it is named after."""

import pytest
import tilelang
import tilelang.ascend.language as T
import torch

from generator.contract import FailureError
from generator.emulator import emulate

F32 = "float32"


@pytest.fixture(autouse=True)
def emulated():
    torch.manual_seed(0)
    emulate.install("cpu")


def run(kernel, *inputs):
    return tilelang.compile(kernel, out_idx=-1)(*inputs)


def test_cpp_keyword_names():
    @T.prim_func
    def kernel(x: T.Tensor((1,), F32), y: T.Tensor((1,), F32)):
        with T.Kernel(1):
            new = T.alloc_var(F32, init=x[0])
            y[0] = new * new

    with pytest.raises(FailureError, match="expected unqualified-id"):
        run(kernel, torch.ones(1))


def test_vcvt_saturates():
    @T.prim_func
    def kernel(x: T.Tensor((64,), F32), y: T.Tensor((2, 64), "float16")):
        with T.Kernel(1):
            wide, narrow = T.alloc_shared((64,), F32), T.alloc_shared((2, 64), "float16")
            T.copy(x, wide)
            with T.SimdVF():
                full, value = T.simd.pset(32), T.simd.vld(wide[0])
                T.simd.vsts(narrow[0, 0], T.simd.vcvt(value, "float16", full), full, "PK_B32")
                T.simd.vsts(narrow[1, 0], T.simd.vcvt(value, "float16", full, sat=False), full, "PK_B32")
            T.copy(narrow, y)

    assert run(kernel, torch.full((64,), 1e6))[:, 0].tolist() == [65504, torch.inf]


@pytest.fixture
def comparisons():
    """What six spellings give in SIMT when x is NaN and z is 1."""

    @T.prim_func
    def kernel(x: T.Tensor((1,), F32), z: T.Tensor((1,), F32), y: T.Tensor((6,), F32)):
        with T.Kernel(1), T.SimtVF(threads=1):
            below = T.alloc_var("bool", init=x[0] < z[0])
            y[0] = T.Select(T.Not(x[0] < z[0]), 1.0, 0.0)
            y[1] = T.Select(T.Not(below), 1.0, 0.0)
            y[2] = T.Select(x[0] != x[0], 1.0, 0.0)
            y[3] = T.Select(T.isnan(x[0]), 1.0, 0.0)
            y[4] = T.max(x[0], z[0])
            y[5] = T.Select(T.Or(T.isnan(x[0]), T.isnan(z[0])), x[0] + z[0], T.max(x[0], z[0]))

    names = ("not below", "not below, named", "differs from itself", "isnan", "max", "guarded max")
    return dict(zip(names, run(kernel, torch.tensor([torch.nan]), torch.ones(1)), strict=True))


def test_simplifier_ignores_nan(comparisons):
    assert (comparisons["not below"], comparisons["not below, named"]) == (0, 1)
    assert (comparisons["differs from itself"], comparisons["isnan"]) == (0, 1)


def test_simt_max_drops_nan(comparisons):
    assert comparisons["max"] == 1
    assert comparisons["guarded max"].isnan()


def test_index_out_of_range_reads_zero():
    @T.prim_func
    def kernel(x: T.Tensor((8,), F32), index: T.Tensor((3,), "int32"), y: T.Tensor((3,), F32)):
        with T.Kernel(1), T.SimtVF(threads=32):
            for i in T.Parallel(3):
                y[i] = x[index[i]]

    assert run(kernel, torch.ones(8), torch.tensor([-1, 7, 8], dtype=torch.int32)).tolist() == [0, 1, 0]


def test_masked_operations_zero_lanes():
    @T.prim_func
    def kernel(x: T.Tensor((70,), F32), y: T.Tensor((2, 64), F32)):
        with T.Kernel(1):
            row, sums = T.alloc_shared((128,), F32), T.alloc_shared((2, 64), F32)
            T.copy(x, row[0:70])
            with T.SimdVF():
                full = T.simd.pset(32)
                zeroing = T.simd.alloc_var(F32)
                merging = T.simd.alloc_var(F32)
                zeroing = T.simd.vdup(0.0, F32, full)
                merging = T.simd.vdup(0.0, F32, full)
                for i in T.serial(2):
                    tail, value = T.simd.update_mask(70 - i * 64), T.simd.vld(row[i * 64])
                    zeroing = T.simd.vadd(zeroing, value, tail)
                    merging = T.simd.vadd(merging, value, tail, mode="MODE_MERGING")
                T.simd.vsts(sums[0, 0], zeroing, full)
                T.simd.vsts(sums[1, 0], merging, full)
            T.copy(sums, y)

    assert run(kernel, torch.ones(70)).sum(1).tolist() == [12, 70]


def test_single_output_is_not_a_tuple():
    @T.prim_func
    def kernel(x: T.Tensor((2,), F32), y: T.Tensor((2,), F32)):
        with T.Kernel(1):
            y[0] = x[0]
            y[1] = x[1]

    with pytest.raises(ValueError, match=r"too many values to unpack \(expected 1"):
        (_,) = tilelang.compile(kernel, out_idx=[1])(torch.ones(2))


def test_matmul():
    depth = 150

    @T.prim_func
    def kernel(a: T.Tensor((64, depth), "float16"), b: T.Tensor((64, depth), "float16"), c: T.Tensor((64, 64), F32)):
        with T.Kernel(1):
            a_l1, b_l1 = T.alloc_l1((64, 64), "float16"), T.alloc_l1((64, 64), "float16")
            total, half_tile = T.alloc_l0c((64, 64), F32), T.alloc_shared((32, 64), F32)
            for k in T.Pipelined(T.ceildiv(depth, 64), num_stages=2):
                T.copy(a[:, k * 64 : (k + 1) * 64], a_l1)
                T.copy(b[:, k * 64 : (k + 1) * 64], b_l1)
                T.gemm(a_l1, b_l1, total, transpose_B=True, clear_accum=k == 0)
            T.dual_copy(total, half_tile)
            T.dual_copy(half_tile, c)

    a, b = torch.randn(2, 64, depth).half()
    torch.testing.assert_close(run(kernel, a, b), a.float() @ b.float().T, rtol=1e-5, atol=1e-4)
