"""Calls that PyTorch can run neither without data nor in float64, replaced by ones that it can."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest import mock

import torch

from generator.tasks.arrays import Arrays, numpy_as_torch


@contextmanager
def stand_ins() -> Iterator[Arrays]:
    with (
        numpy_as_torch() as arrays,
        mock.patch.object(torch, "fake_quantize_per_tensor_affine", _fake_quantize),
        mock.patch.object(torch, "fake_quantize_per_channel_affine", _fake_quantize_channels),
    ):
        yield arrays


def _fake_quantize(input: torch.Tensor, scale: Any, zero_point: Any, quant_min: int, quant_max: int) -> torch.Tensor:
    """The nearest value that an integer in the range can stand for. NaN becomes the least."""
    level = torch.round(input.float() * (1 / scale)) + zero_point
    level = level.masked_fill(level.isnan(), quant_min).clamp(quant_min, quant_max)
    return ((level - zero_point) * scale).to(input.dtype).reshape(input.shape)


def _fake_quantize_channels(
    input: torch.Tensor, scale: torch.Tensor, zero_point: torch.Tensor, axis: int, quant_min: int, quant_max: int
) -> torch.Tensor:
    if zero_point.is_floating_point():  # it is added before the rounding, which only PyTorch's own operator does
        return torch.ops.aten.fake_quantize_per_channel_affine(input, scale, zero_point, axis, quant_min, quant_max)
    shape = [input.shape[axis], *[1] * (input.dim() - 1 - axis)]
    return _fake_quantize(input, scale.view(shape), zero_point.view(shape), quant_min, quant_max)
