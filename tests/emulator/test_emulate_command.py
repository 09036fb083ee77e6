"""An unchanged script for an NPU runs under the emulate command."""

import subprocess
import sys

SCRIPT = """
import sys
import torch, torch_npu, tilelang
import tilelang.ascend.language as T
from beside import SIZE

@tilelang.jit(out_idx=-1)
def doubling(reach):
    @T.prim_func
    def double(x: T.Tensor((SIZE,), "float32"), out: T.Tensor((SIZE,), "float32")):
        with T.Kernel(1):
            ub = T.alloc_shared((reach,), "float32")
            T.copy(x, ub[:SIZE])
            with T.SimdVF():
                T.simd.vsts(ub[0], T.simd.vmuls(T.simd.vld(ub[0]), 2.0))
            T.copy(ub[:SIZE], out)
    return double

torch.manual_seed(1)
x = torch.randn(2, SIZE, device="npu")
y = doubling(SIZE)(x[1])
torch.npu.synchronize()
assert str(y.device) == "npu:0" and y.is_npu and y.cpu().device.type == "cpu"
torch.testing.assert_close(y, x[1] * 2)

layers = torch.nn.Conv1d(2, 3, 3), torch.nn.BatchNorm1d(3), torch.nn.Linear(SIZE - 2, 4), torch.nn.LayerNorm(4)
model, on_host = torch.nn.Sequential(*layers).eval(), x.cpu()[None]
expected = model(on_host)
torch.testing.assert_close(model.to("npu")(on_host.npu()).cpu(), expected)
steps = torch.arange(6).to("npu")
steps.view(2, 3)[1] += 10
assert (steps % 4).tolist() == [0, 1, 2, 1, 2, 3] and steps[steps > 13].sum().item() == 29
assert torch.cat([steps, torch.tensor([7], device="npu")]).sort().values[3] == 7
query, shared = torch.randn(1, 4, 8, 16), torch.randn(1, 1, 8, 16)
attention = torch.nn.functional.scaled_dot_product_attention
torch.testing.assert_close(attention(query.npu(), shared.npu(), shared.npu()).cpu(), attention(query, shared, shared))
assert not hasattr(torch_npu, "npu_fusion_attention")

try:
    torch_npu.npu_fusion_attention(x)
except AttributeError as error:
    print(error)
try:
    doubling(SIZE)(x[1].cpu())
except ValueError as error:
    print(error)
try:
    doubling(2**17)(x[1])
except Exception as error:
    print(error.failure.kind)
print(__name__, sys.argv[1:])
sys.exit(7)
"""


def emulate(*arguments):
    return subprocess.run([sys.executable, "-m", "generator.emulator", *arguments], capture_output=True, text=True)


def test_a_script_runs_with_its_arguments_and_exit_code(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    (tmp_path / "beside.py").write_text("SIZE = 64")
    done = emulate(tmp_path / "script.py", "--help", "3")
    assert done.returncode == 7, done.stderr
    assert done.stdout.splitlines() == [
        "torch_npu.npu_fusion_attention is not modelled by the emulator",
        "Kernel double: x is on cpu, and must be on npu.",
        "capacity",
        "__main__ ['--help', '3']",
    ]
    assert "this run is emulated" in done.stderr


def test_a_missing_script_is_a_usage_error(tmp_path):
    done = emulate(tmp_path / "absent.py")
    assert done.returncode == 2
    assert "absent.py is not a file" in done.stderr
