"""Matrix multiplies through L1 and L0, alone and with a Vector epilogue."""

import pytest
import tilelang
import tilelang.ascend.language as T
import torch

TILE = 64


def close(actual, expected):
    torch.testing.assert_close(actual, expected.to(actual.dtype), rtol=1e-5, atol=1e-4)


@pytest.mark.parametrize(("dtype", "b_is_k_by_n"), [("float16", False), ("bfloat16", True), ("float32", True)])
def test_tails_in_every_dimension(dtype, b_is_k_by_n):
    m, n, k = 70, 100, 150

    @T.prim_func
    def matmul(
        a: T.Tensor((m, k), dtype),
        b: T.Tensor((k, n) if b_is_k_by_n else (n, k), dtype),
        c: T.Tensor((m, n), "float32"),
    ):
        with T.Kernel(4) as block:
            a_l1, b_l1 = T.alloc_l1((TILE, TILE), dtype), T.alloc_l1((TILE, TILE), dtype)
            total = T.alloc_l0c((TILE, TILE), "float32")
            row, column = block // 2 * TILE, block % 2 * TILE
            for step in T.Pipelined(T.ceildiv(k, TILE), num_stages=2):
                depth = step * TILE
                T.copy(a[row : row + TILE, depth : depth + TILE], a_l1)
                if b_is_k_by_n:
                    T.copy(b[depth : depth + TILE, column : column + TILE], b_l1, transpose=True)
                else:
                    T.copy(b[column : column + TILE, depth : depth + TILE], b_l1)
                T.gemm(a_l1, b_l1, total, transpose_B=True, clear_accum=step == 0)
            T.copy(total, c[row : row + TILE, column : column + TILE])

    a, b = (torch.randn(shape).to(getattr(torch, dtype)) for shape in [(m, k), (k, n)])
    c = tilelang.compile(matmul, out_idx=-1)(a, b if b_is_k_by_n else b.T.contiguous())
    close(c, a.double() @ b.double())


def test_a_blocks_three_cores_hand_over_several_tiles():
    tiles = 10

    @T.prim_func
    def matmul_relu(
        a: T.Tensor((tiles * TILE, TILE), "float16"),
        b: T.Tensor((TILE, TILE), "float16"),
        c: T.Tensor((tiles * TILE, TILE), "float32"),
    ):
        with T.Kernel(2) as block:
            a_l1, b_l1 = T.alloc_l1((TILE, TILE), "float16"), T.alloc_l1((TILE, TILE), "float16")
            total, rows_ub = T.alloc_l0c((TILE, TILE), "float32"), T.alloc_shared((TILE // 2, TILE), "float32")
            T.copy(b, b_l1)
            for step in T.serial(tiles // 2):
                row = (step * 2 + block) * TILE
                T.copy(a[row : row + TILE, :], a_l1)
                T.gemm(a_l1, b_l1, total, transpose_B=True, clear_accum=True)
                T.dual_copy(total, rows_ub)
                with T.SimdVF():
                    for i in T.serial(TILE // 2):
                        T.simd.vsts(rows_ub[i, 0], T.simd.vrelu(T.simd.vld(rows_ub[i, 0])))
                T.dual_copy(rows_ub, c[row : row + TILE, :])

    a, b = torch.randn(tiles * TILE, TILE).half(), torch.randn(TILE, TILE).half()
    kernel = tilelang.compile(matmul_relu, out_idx=-1)
    assert "__mix__" in kernel.get_kernel_source()
    close(kernel(a, b), (a.double() @ b.double().T).relu())


def test_a_barrier_across_blocks_orders_their_writes(ascend_c):
    body = """
    asc_store_dev(&out_first[block_idx], int(block_idx + 1));
    asc_sync_inter_arrive(PIPE_S, 3);
    asc_sync_inter_wait(PIPE_S, 3);
    asc_store_dev(&out_second[block_idx], asc_load_dev(&out_first[63 - block_idx]));
    """
    first, second = torch.zeros(2, 64, dtype=torch.int32)
    _, report = ascend_c(body, blocks=64, out_first=first, out_second=second)
    assert report.findings == []
    assert second.tolist() == list(range(64, 0, -1))
