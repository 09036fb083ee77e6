"""Finds a model's weights, and gives random values to those whose initial ones would hide a mistake."""

from typing import Any

import torch
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import keystr, tree_leaves_with_path

from generator.tasks.recipes import UNINITIALISED

MAX_WEIGHT_BYTES = 8 * 2**30
_MODULE_MACHINERY = set(vars(nn.Module()))


def weights_of(model: nn.Module) -> dict[str, torch.Tensor]:
    """Parameters, buffers and tensors kept as plain attributes or in their lists and dicts, by dotted name."""
    weights: dict[str, torch.Tensor] = {**dict(model.named_parameters()), **dict(model.named_buffers())}
    for prefix, module in model.named_modules():
        for name in (name for name in vars(module) if name not in _MODULE_MACHINERY):
            for path, leaf in tree_leaves_with_path(vars(module)[name]):
                if isinstance(leaf, torch.Tensor):
                    weights[f"{prefix}.{name}{keystr(path)}".lstrip(".")] = leaf
    return weights


def vary_constant_weights(model: nn.Module) -> None:
    """A scale of all ones or a bias of all zeros cannot tell a kernel that uses it from one that does not."""
    statistics = [buffer for name, buffer in model.named_buffers() if name.endswith(("running_mean", "running_var"))]
    for weight in (tensor.detach() for tensor in [*model.parameters(), *statistics]):
        if weight.is_floating_point() and weight.numel() and weight.min() == weight.max():
            constant = weight.max().item()
            weight.uniform_(-0.5, 0.5).mul_(constant or 1).add_(constant)


class ZeroedMemory(TorchDispatchMode):
    """Makes `torch.empty` give zeros, so that a weight that was never initialised is found to be constant."""

    def __torch_dispatch__(self, func: Any, types: Any, args: tuple = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        return result.zero_() if func.overloadpacket in UNINITIALISED else result
