"""Keeps a forward on the meta device, wherever it makes its tensors or moves them to."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map_only

from generator.tasks.stand_ins import stand_ins

_META = torch.device("meta")
_FROM_NUMBERS = (torch.tensor, torch.as_tensor, torch.asarray)
_FACTORIES = {
    getattr(torch, name)
    for name in ("zeros", "ones", "full", "empty", "arange", "linspace", "logspace", "eye", "tril_indices")
} | {torch.triu_indices}


@contextmanager
def without_devices() -> Iterator[None]:
    with stand_ins(), _OnMeta():
        yield


class _OnMeta(TorchFunctionMode):
    """A constant is made on the CPU, where it keeps its values, and only then moved."""

    def __torch_function__(self, func: Any, types: Any, args: tuple = (), kwargs: Any = None) -> Any:
        kwargs = dict(kwargs or {})
        if func is torch.Tensor.new_tensor:
            func, args, kwargs = torch.tensor, args[1:], {"dtype": args[0].dtype, **kwargs}
        if func in _FROM_NUMBERS:
            return _from_numbers(func, *args, **kwargs)
        if func is torch.Tensor.cpu:
            return args[0]
        if func is torch.Tensor.to:
            args = tuple(_META if isinstance(each, str | torch.device) else each for each in args)
        if func in _FACTORIES or kwargs.get("device") is not None:
            kwargs["device"] = _META
        if any(isinstance(leaf, torch.Tensor) and leaf.is_meta for leaf in tree_leaves((args, kwargs))):
            kept = args[:1] if _works_in_place(func) else ()  # a moved copy would take the change away with it
            rest, kwargs = tree_map_only(torch.Tensor, _moved, (args[len(kept) :], kwargs))
            args = (*kept, *rest)
        return func(*args, **kwargs)


def _works_in_place(function: Any) -> bool:
    name = getattr(function, "__name__", "")
    return name == "__setitem__" or name.startswith("__i") or (name.endswith("_") and not name.endswith("__"))


def _moved(tensor: torch.Tensor) -> torch.Tensor:
    """A CPU tensor without dimensions may join in on any device."""
    return tensor.to(_META) if tensor.dim() and not tensor.is_meta else tensor


def _from_numbers(make: Callable[..., torch.Tensor], data: Any, dtype: Any = None, **options: Any) -> torch.Tensor:
    if isinstance(data, torch.Tensor):
        return data.to(dtype or data.dtype, copy=make is torch.tensor)
    if any(isinstance(leaf, torch.SymInt | torch.SymFloat | torch.Tensor) for leaf in tree_leaves(data)):
        return _stacked(data, dtype)
    constant = make(data, dtype=dtype, device="cpu")
    if constant.dim():
        return constant.to(_META)
    is_placed = options.get("device") is not None and isinstance(data, int | float)
    return _stacked(data, constant.dtype) if is_placed else constant


def _stacked(data: Any, dtype: Any) -> torch.Tensor:
    """Sizes and attributes stay run-time values."""
    if isinstance(data, list | tuple):
        items = [_stacked(item, dtype) for item in data]
        return items[0].unsqueeze(0) if len(items) == 1 else torch.stack(items)
    if isinstance(data, torch.Tensor):
        return data.to(_META, dtype or data.dtype).reshape(())
    return torch.full((), data, dtype=dtype, device=_META)
