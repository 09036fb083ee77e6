"""Our reading of `torch_npu`'s documentation, in plain PyTorch. Each computes in float32 and rounds once.

Parameters have the vendor's names, since callers may give them by keyword.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

INT8_MAX, INT8_MIN = 127, -128
BOX_MARGIN = 0.01  # the vendor's operator lengthens every side by this; its tests for the 950 show it


def npu_fast_gelu(input: Tensor) -> Tensor:
    x = input.float()
    return (x * torch.sigmoid(1.702 * x)).to(input.dtype)


def npu_gelu(input: Tensor, approximate: str = "none") -> Tensor:
    return F.gelu(input, approximate=approximate)


def npu_gelu_mul(input: Tensor, *, approximate: str = "none") -> Tensor:
    gate, value = _halves(input.float(), -1)
    return (F.gelu(gate, approximate=approximate) * value).to(input.dtype)


def npu_swiglu(input: Tensor, dim: int = -1) -> Tensor:
    gate, value = _halves(input.float(), dim)
    return (F.silu(gate) * value).to(input.dtype)


def _halves(x: Tensor, dim: int) -> tuple[Tensor, ...]:
    if x.shape[dim] % 2:
        raise ValueError(f"dimension {dim} must have an even length, not {x.shape[dim]}")
    half = x.shape[dim] // 2
    return x.narrow(dim, 0, half), x.narrow(dim, half, half)


def npu_rms_norm(self: Tensor, gamma: Tensor, epsilon: float = 1e-6) -> tuple[Tensor, Tensor]:
    normed, rstd = _rms_norm(self.float(), gamma, epsilon)
    return normed.to(self.dtype), rstd


def npu_add_rms_norm(x1: Tensor, x2: Tensor, gamma: Tensor, epsilon: float = 1e-6) -> tuple[Tensor, Tensor, Tensor]:
    total = x1.float() + x2.float()
    normed, rstd = _rms_norm(total, gamma, epsilon)
    return normed.to(x1.dtype), rstd, total.to(x1.dtype)


def _rms_norm(x: Tensor, gamma: Tensor, epsilon: float) -> tuple[Tensor, Tensor]:
    rstd = torch.rsqrt(x.square().mean(tuple(range(-gamma.dim(), 0)), keepdim=True) + epsilon)
    return x * rstd * gamma.float(), rstd


def npu_rotary_mul(
    input: Tensor, r1: Tensor, r2: Tensor, rotary_mode: str = "half", rotate: Tensor | None = None
) -> Tensor:
    x = input.float()
    if rotate is not None:
        rotated = x @ rotate.float()
    elif rotary_mode == "half":
        first, second = _halves(x, -1)
        rotated = torch.cat([-second, first], -1)
    elif rotary_mode == "interleave":
        rotated = torch.stack([-x[..., 1::2], x[..., ::2]], -1).flatten(-2)
    else:
        raise ValueError(f"rotary_mode must be 'half' or 'interleave', not {rotary_mode!r}")
    return (x * r1.float() + rotated * r2.float()).to(input.dtype)


def npu_interleave_rope(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    return npu_rotary_mul(torch.cat([x[..., ::2], x[..., 1::2]], -1), cos, sin)


def npu_dynamic_quant(
    x: Tensor,
    *,
    smooth_scales: Tensor | None = None,
    group_index: Tensor | None = None,
    dst_type: torch.dtype | None = None,
) -> tuple[Tensor, Tensor]:
    values = _smoothed(x, smooth_scales, group_index)
    scale = values.abs().amax(-1, keepdim=True) / INT8_MAX
    # The formula leaves a row of zeros undefined.
    return _quantised(torch.where(scale == 0, 0.0, values / scale), dst_type), scale.squeeze(-1)


def npu_dynamic_quant_asymmetric(
    x: Tensor,
    *,
    smooth_scales: Tensor | None = None,
    group_index: Tensor | None = None,
    dst_type: torch.dtype | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    values = _smoothed(x, smooth_scales, group_index)
    highest = values.amax(-1, keepdim=True)
    scale = (highest - values.amin(-1, keepdim=True)) / (INT8_MAX - INT8_MIN)
    offset = INT8_MAX - highest / scale
    steps = torch.where(scale == 0, 0.0, values / scale + offset)
    return _quantised(steps, dst_type), scale.squeeze(-1), offset.squeeze(-1)


def _smoothed(x: Tensor, scales: Tensor | None, group_ends: Tensor | None) -> Tensor:
    """With groups, each row of `scales` serves the tokens up to that group's end."""
    if scales is None:
        return x.float()
    if group_ends is not None:
        tokens = torch.arange(x.numel() // x.shape[-1], device=x.device)
        scales = scales[(tokens[:, None] >= group_ends[:-1]).sum(-1)].view(x.shape)
    return x.float() * scales.float()


def _quantised(steps: Tensor, dtype: torch.dtype | None) -> Tensor:
    if dtype not in (None, torch.int8):
        raise ValueError(f"Opwright gives dynamic quantisation a CPU meaning for int8 only, not for {dtype}")
    return steps.round().clamp(INT8_MIN, INT8_MAX).to(torch.int8)


def npu_iou(bboxes: Tensor, gtboxes: Tensor, mode: int = 0) -> Tensor:
    """A row for each of `gtboxes`. Mode 1 divides by that box's area, and mode 0 by the union's."""
    if mode not in (0, 1):
        raise ValueError(f"mode must be 0 or 1, not {mode}")
    boxes, truths = bboxes.float()[None].unbind(-1), gtboxes.float()[:, None].unbind(-1)
    width, height = (
        (boxes[low + 2].minimum(truths[low + 2]) - boxes[low].maximum(truths[low]) + BOX_MARGIN).clamp(min=0)
        for low in (0, 1)
    )
    shared = width * height
    whole = _area(*truths) if mode == 1 else _area(*boxes) + _area(*truths) - shared
    return (shared / whole).to(bboxes.dtype)


def _area(left: Tensor, top: Tensor, right: Tensor, bottom: Tensor) -> Tensor:
    return (right - left + BOX_MARGIN) * (bottom - top + BOX_MARGIN)


def npu_apply_adam(
    beta1_power: float,
    beta2_power: float,
    lr: float,
    beta1: float,
    beta2: float,
    epsilon: float,
    grad: Tensor,
    use_locking: bool | None = False,
    use_nesterov: bool | None = False,
    *,
    out: tuple[Tensor, Tensor, Tensor],
) -> tuple[Tensor, Tensor, Tensor]:
    """The formula is that of the vendor's test: the bias correction scales the rate, and leaves epsilon alone."""
    var, m, v = out
    gradient = grad.float()
    mean = beta1 * m.float() + (1 - beta1) * gradient
    variance = beta2 * v.float() + (1 - beta2) * gradient * gradient
    direction = beta1 * mean + (1 - beta1) * gradient if use_nesterov else mean
    rate = lr * (1 - beta2_power) ** 0.5 / (1 - beta1_power)
    stepped = var.float() - rate * direction / (variance.sqrt() + epsilon)
    return var.copy_(stepped), m.copy_(mean), v.copy_(variance)
