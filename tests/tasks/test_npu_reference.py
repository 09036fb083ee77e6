"""The CPU meanings of `torch_npu`, against the vendor's published results and PyTorch's own operators."""

import pytest
import torch
import torch.nn.functional as F

from generator.contract import FailureError, Result
from generator.npu_reference import functions as npu
from generator.tasks import load_task
from generator.tasks.observation import observe
from generator.tasks.profile import classify
from generator.workflow import wording

MODEL = """
import torch

class Model(torch.nn.Module):
    def forward(self, x):
        import torch_npu
        return torch_npu.{}(x)

def get_inputs():
    return [torch.randn(3, 4)]
"""


def test_iou_and_fast_gelu_give_the_published_values():
    boxes = torch.tensor([[0, 0, 10, 10], [10, 10, 20, 20], [32, 32, 38, 42.0]])
    truths = torch.tensor([[0, 0, 10, 20.0]])
    for mode, corner in ((0, 0.0003), (1, 0.0005)):
        wanted = torch.tensor([[0.5003, corner, 0]])
        torch.testing.assert_close(npu.npu_iou(boxes, truths, mode), wanted, atol=1e-4, rtol=0)
    assert npu.npu_fast_gelu(torch.tensor([1.0, 2.0])).tolist() == pytest.approx([0.8458, 1.9357], abs=1e-4)


def test_adam_takes_pytorchs_first_step():
    var, grad = torch.randn(9), torch.rand(9) + 1
    theirs = var.clone().requires_grad_()
    theirs.grad = grad
    torch.optim.Adam([theirs], lr=0.1).step()
    npu.npu_apply_adam(0.9, 0.999, 0.1, 0.9, 0.999, 1e-8, grad, out=(var, torch.zeros(9), torch.zeros(9)))
    torch.testing.assert_close(var, theirs.detach())


def test_quantised_rows_come_back_within_half_a_step():
    x, smooth, ends = torch.randn(5, 8), torch.rand(2, 8) + 1, torch.tensor([2, 5])
    smoothed = x * smooth[[0, 0, 1, 1, 1]]
    y, scale = npu.npu_dynamic_quant(x, smooth_scales=smooth, group_index=ends)
    assert (y - smoothed / scale[:, None]).abs().max() <= 0.501 and y.abs().amax(-1).eq(127).all()
    y, scale, offset = npu.npu_dynamic_quant_asymmetric(x)
    assert (y - offset[:, None] - x / scale[:, None]).abs().max() <= 0.501 and y.amin(-1).eq(-128).all()


def test_rotations_are_complex_products_and_norms_are_pytorchs():
    x, angle, gamma = torch.randn(3, 8), torch.randn(3, 4), torch.randn(8)
    turned = torch.view_as_real(torch.view_as_complex(x.view(3, 4, 2)) * torch.exp(1j * angle))
    pairs, halves = angle.repeat_interleave(2, -1), angle.repeat(1, 2)
    torch.testing.assert_close(npu.npu_rotary_mul(x, pairs.cos(), pairs.sin(), "interleave"), turned.flatten(1))
    torch.testing.assert_close(npu.npu_interleave_rope(x, halves.cos(), halves.sin()), turned.mT.flatten(1))
    torch.testing.assert_close(npu.npu_add_rms_norm(x, x, gamma)[0], F.rms_norm(2 * x, [8], gamma, 1e-6))


def test_the_verdict_says_whose_reading_the_reference_is(tmp_path):
    (tmp_path / "model.py").write_text(MODEL.format("npu_swiglu"))
    task = load_task(tmp_path, "model.py")
    called = classify([observe(task, task.cases[0])]).npu_functions
    verdict = wording.verdict(Result("passed", "ascend950", executed_on="emulator", npu_functions=called))
    assert "torch_npu.npu_swiglu is Opwright's reading of the vendor's documentation" in verdict


def test_an_unknown_function_is_named(tmp_path):
    (tmp_path / "model.py").write_text(MODEL.format("npu_unheard_of"))
    task = load_task(tmp_path, "model.py")
    with pytest.raises(FailureError, match=r"torch_npu\.npu_unheard_of"):
        observe(task, task.cases[0])
