"""Results without data for the operators whose sizes depend on it: as if every element were kept, once."""

from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from generator.tasks.recipes import Arguments, aten, by_name, on_meta, tensors_in

MASKS = (torch.bool, torch.uint8)


def nominal_result(operator: Any, arguments: Arguments) -> Any:
    """None if the operator's sizes are known without data."""
    if torch.Tag.dynamic_output_shape not in operator.tags or arguments.get("output_size") is not None:
        return None
    x = tensors_in(arguments)[0].to("meta")
    match operator.overloadpacket:
        case aten.nonzero:
            return _positions(x.numel(), x.dim())
        case aten.masked_select:
            return x.new_empty(torch.broadcast_shapes(x.shape, arguments["mask"].shape).numel())
        case aten.repeat_interleave:
            return torch.empty_like(x)
        case aten.bincount:
            weights = arguments.get("weights")
            return x.new_empty(arguments.get("minlength") or 1, dtype=torch.int64 if weights is None else weights.dtype)
        case aten._unique2 | aten.unique_consecutive if arguments.get("dim") is None:
            return x.new_empty(x.numel()), _positions(*x.shape), _positions(x.numel())
        case aten.index if any(each.dtype in MASKS for each in tensors_in(arguments["indices"])):
            return on_meta(operator, (x, _without_masks(x, arguments["indices"])), {})
    return None


def _positions(*shape: int) -> torch.Tensor:
    return torch.empty(shape, dtype=torch.int64, device="meta")


def _without_masks(x: torch.Tensor, indices: list[torch.Tensor | None]) -> list[torch.Tensor | None]:
    plain: list[torch.Tensor | None] = []
    for index in indices:
        if index is None or index.dtype not in MASKS:
            plain.append(index)
        elif index.shape == x.shape[len(plain) : len(plain) + index.dim()]:
            plain += [_positions(index.numel())] * index.dim()
        else:
            raise IndexError(f"The mask's shape {list(index.shape)} does not match the tensor's {list(x.shape)}.")
    return plain


class NominalSizes(TorchDispatchMode):
    """Lets a model on the meta device run past such operators."""

    def __torch_dispatch__(self, func: Any, types: Any, args: tuple = (), kwargs: Any = None) -> Any:
        result = nominal_result(func, by_name(func, args, kwargs or {}))
        return func(*args, **(kwargs or {})) if result is None else result
