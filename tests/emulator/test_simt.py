"""SIMT threads: direct access to global memory, barriers, warps and assertions."""

import pytest
import tilelang
import tilelang.ascend.language as T
import torch

from generator.contract import FailureError


def gather_kernel(dtype):
    size, count = T.dynamic("size", "int64"), T.dynamic("count", "int64")

    @T.prim_func
    def gather(x: T.Tensor((size,), dtype), index: T.Tensor((count,), "int64"), out: T.Tensor((count,), dtype)):
        with T.Kernel(T.ceildiv(count, 128)) as block, T.SimtVF(threads=128):
            at = block * 128 + T.get_thread_binding()
            if at < count:
                T.device_assert(index[at] < size, 'an index is "too large"')
                out[at] = T.tanh(T.float32(x[index[at]] * x[index[at]]))

    return tilelang.compile(gather, out_idx=-1)


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_gather_with_scalar_maths(dtype):
    x, index = torch.randn(50).to(getattr(torch, dtype)), torch.randint(50, (9001,))
    torch.testing.assert_close(gather_kernel(dtype)(x, index), (x[index] * x[index]).tanh())


def test_an_assertion_raises_with_its_message_core_and_line():
    index = torch.zeros(300, dtype=torch.int64)
    index[299] = 50
    with pytest.raises(FailureError, match='an index is "too large"') as raised:
        gather_kernel("float32")(torch.randn(50), index)
    assert raised.value.failure.kind == "assertion"
    assert "AIV 0 of block 2" in raised.value.failure.message
    assert "device_assert" in raised.value.__notes__[-1]


def test_a_reduction_across_warps():
    @T.prim_func
    def row_sums(x: T.Tensor((3, 1024), "float32"), out: T.Tensor((3,), "float32")):
        with T.Kernel(3) as row, T.SimtVF(threads=256):
            values, total = T.alloc_fragment((1024,), "float32"), T.alloc_fragment((1,), "float32")
            for i in T.Parallel(1024):
                values[i] = x[row, i]
            T.reduce_sum(values, total, dim=0)
            out[row] = total[0]

    x = torch.randn(3, 1024)
    torch.testing.assert_close(tilelang.compile(row_sums, out_idx=-1)(x), x.sum(1))


def test_warp_operations_involve_only_the_lanes_that_reach_them(ascend_c):
    helpers = """
    __simt_vf__ void lanes(__gm__ int32_t *out, __ubuf__ float *ub) {
      int thread = threadIdx.x;
      if (thread % 2) out[thread] = asc_reduce_add(thread);
      else out[thread] = asc_reduce_max(thread);
      out[40 + thread] = asc_shfl_xor(thread, 1);
      out[80 + thread] = asc_ballot(thread % 32 < 3);
      ub[thread] = thread;
      asc_syncthreads();
      out[120 + thread] = ub[39 - thread];
    }"""
    out = torch.zeros(4, 40, dtype=torch.int32)
    _, report = ascend_c("asc_vf_call<lanes>(cce::dim3(40), out, ub);", helpers=helpers, out=out)
    assert report.findings == []
    assert out.tolist() == [[30, 256] * 16 + [38, 144] * 4, [i ^ 1 for i in range(40)], [7] * 40, [*range(39, -1, -1)]]
