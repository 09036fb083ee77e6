"""Arguments that TileLang takes through `tvm_ffi`: None, packed float4, uint64, pointers and run-time UB sizes."""

import pytest
import tilelang
import tilelang.ascend.language as T
import torch

from generator.contract import FailureError

pairs, unused = T.dynamic("pairs"), T.dynamic("unused")


@T.prim_func
def forward(
    packed: T.Tensor((pairs * 2,), "float4_e2m1fn"),
    table: T.Tensor((1,), T.ptr),
    absent: T.Tensor((unused,), "float16"),
    wide: T.Tensor((2,), "uint64"),
    out: T.Tensor((pairs * 2,), "float4_e2m1fn"),
):
    with T.Kernel(1):
        codes, words = T.alloc_shared((T.ceildiv(pairs, 32) * 64,), "float4_e2m1fn"), T.alloc_shared((4,), "uint64")
        T.copy(packed, codes[: pairs * 2])
        T.copy(codes[: pairs * 2], out)
        T.copy(wide, words[:2])
        T.copy(words[:2], T.make_tensor(table[0], (2,), "uint64"))


def test_all_of_them_reach_one_kernel():
    kernel = tilelang.compile(forward, out_idx=-1, execution_backend="tvm_ffi")
    wide, pointee = torch.tensor([2**64 - 1, 7], dtype=torch.uint64), torch.zeros(2, dtype=torch.uint64)
    table = torch.tensor([pointee.data_ptr()])
    for size in (3, 100):
        packed = torch.randint(0, 256, (size,), dtype=torch.uint8)
        assert torch.equal(kernel(packed, table, None, wide).view(torch.uint8), packed)
    assert pointee.tolist() == wide.tolist()

    for arguments, kind in [
        ((packed, table + 8, None, wide), "out_of_bounds"),
        ((packed, table, None, None), "out_of_bounds"),
        ((torch.zeros(2**18, dtype=torch.uint8), table, None, wide), "capacity"),
    ]:
        with pytest.raises(FailureError) as raised:
            kernel(*arguments)
        assert raised.value.failure.kind == kind
