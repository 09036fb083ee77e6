"""Which of its inputs and weights a model changes in place, and which of its results lie in them."""

from collections.abc import Sequence
from typing import Any

import torch

from generator.tasks.recipes import Arguments, aten, storage_id, tensors_in


def overwritten(operator: Any, arguments: Arguments) -> list[torch.Tensor]:
    """The operands whose elements an operator changes. `unsqueeze_` and its kin change only a shape."""
    if torch.Tag.inplace_view in operator.tags:
        return []
    names = [each.name for each in operator._schema.arguments if each.alias_info and each.alias_info.is_write]
    if operator.overloadpacket is aten.native_batch_norm and arguments["training"]:  # its schema does not say so
        names += ["running_mean", "running_var"]
    return tensors_in([arguments.get(name) for name in names])


def results_of(returned: Sequence[torch.Tensor], changed: Sequence[torch.Tensor]) -> list[torch.Tensor]:
    """What a call is judged by: the tensors that it returns, then those that it changes and does not return whole."""
    whole = {(storage_id(x), x.storage_offset(), x.nbytes) for x in returned if x.is_contiguous()}
    return [*returned, *(x for x in changed if (storage_id(x), x.storage_offset(), x.nbytes) not in whole)]


def strides_of(tensor: torch.Tensor) -> list[int]:
    """Empty for a contiguous tensor. An axis of one element may have any stride, so it is given none."""
    steps = zip(tensor.shape, tensor.stride(), strict=True)
    return [] if tensor.is_contiguous() else [stride if size > 1 else 0 for size, stride in steps]
