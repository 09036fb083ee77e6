"""Runs a model once for two results: PyTorch's own at the task's dtypes, and the same steps in float64.

The model only ever sees its own dtypes, so casts, `finfo` and dtype branches mean what their author meant.
"""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map, tree_map_only
from torch.utils.weak import WeakIdKeyDictionary

from generator.tasks.recipes import aten, by_name, tensors_in
from generator.tasks.roundings import Roundings, rounded_operand
from generator.tasks.ties import Rankings, stable_top
from generator.tasks.updates import overwritten
from generator.traits import CONVOLUTIONS, MATRIX_PRODUCTS

COMPARISONS = {aten.lt, aten.le, aten.gt, aten.ge, aten.eq, aten.ne}
# Among duplicate indices, the last writer wins only if these run on one thread.
OVERWRITING = {aten.index_put, aten.index_put_, aten.index_copy, aten.index_copy_}


def _wide(dtype: torch.dtype) -> torch.dtype:
    return torch.float64 if dtype.is_floating_point else torch.complex128 if dtype.is_complex else dtype


class Shadow(TorchDispatchMode):
    """Keeps a float64 twin of every tensor, and repeats every operator on the twins."""

    def __init__(self) -> None:
        super().__init__()
        self._twins = WeakIdKeyDictionary()
        self.roundings = Roundings()
        self.rankings = Rankings()
        self.changed = WeakIdKeyDictionary()  # storages that changed in place; a freed one's id may be another's now

    def twin(self, tensor: torch.Tensor) -> torch.Tensor:
        if tensor not in self._twins:
            self._twins[tensor] = tensor.detach().to(_wide(tensor.dtype), copy=True)
        return self._twins[tensor]

    def __torch_dispatch__(self, func: Any, types: Any, args: tuple = (), kwargs: Any = None) -> Any:
        with _one_thread() if func.overloadpacket in OVERWRITING else nullcontext():
            return self._run_both(func, args, kwargs or {})

    def _run_both(self, func: Any, args: tuple, kwargs: dict[str, Any]) -> Any:
        wide_args, wide_kwargs = tree_map(self._widened, (args, kwargs))  # before an in-place operator runs
        if func.overloadpacket in COMPARISONS and isinstance(args[1], int | float) and args[0].is_floating_point():
            # PyTorch compares in the tensor's dtype, in which 0.1 is another number.
            wide_args = (wide_args[0], torch.tensor(args[1], dtype=torch.float64).to(args[0].dtype).item())
        if func.overloadpacket in (aten.nan_to_num, aten.nan_to_num_) and args[0].is_floating_point():
            wide_args = (wide_args[0], *_replacements(*args))
        rounded = rounded_operand(func, args, kwargs)
        result = _own(func, args, kwargs)
        targets = overwritten(func, named := by_name(func, args, kwargs))
        for target in targets:
            self.changed[target.untyped_storage()] = True
        self.rankings.forget(targets)
        if func is aten.histc.default:
            self._twins[result] = _histogram(wide_args[0].to(result.dtype), *args[1:], **kwargs)
            return result
        if func is aten.view.dtype or not (targets or tensors_in(result)):
            return result
        results = tensors_in(result)
        if func is aten.topk.default:
            twins = tensors_in(stable_top(*wide_args, **wide_kwargs))
        else:
            twins = tensors_in(self.roundings.run(func, rounded, wide_args, wide_kwargs))
        if [x.shape for x in twins] != [x.shape for x in results]:  # rounding decided what a mask or `unique` keeps
            twins = [x.clone() for x in results]
        self.rankings.follow(func, named, results, self.twin)
        for own, twin in zip(results, twins, strict=True):
            if func is aten._to_copy.default and own.is_floating_point() and own.itemsize < 4:
                twin = twin.to(own.dtype)  # the model asked for this rounding
            self._twins[own] = twin.to(_wide(twin.dtype))
        return result

    def _widened(self, leaf: Any) -> Any:
        if isinstance(leaf, torch.Tensor):
            return self.twin(leaf)
        return _wide(leaf) if isinstance(leaf, torch.dtype) else leaf


def _replacements(x: torch.Tensor, nan: Any = None, posinf: Any = None, neginf: Any = None) -> tuple[Any, ...]:
    """`nan_to_num` puts in the limits of the tensor's own dtype."""
    limits = torch.finfo(x.dtype)
    return nan, limits.max if posinf is None else posinf, limits.min if neginf is None else neginf


@contextmanager
def _one_thread() -> Iterator[None]:
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def _histogram(x: torch.Tensor, bins: int = 100, min: float = 0, max: float = 0) -> torch.Tensor:
    """PyTorch's bins, which it finds in the tensor's dtype, with exact counts: its own stop at 2,048 in float16."""
    low, high = x.aminmax() if min == max and x.numel() else torch.tensor([min, max], dtype=x.dtype)
    low, high = (low - 1, high + 1) if low == high else (low, high)
    scaled = (x[(x >= low) & (x <= high)] - low) * torch.tensor(bins, dtype=x.dtype) / (high - low)
    return torch.bincount(scaled.double().nan_to_num(bins).clamp(0, bins - 1).long(), minlength=bins).double()


def _own(operator: Any, args: tuple, kwargs: dict[str, Any]) -> Any:
    """16-bit floats go through float32 where only devices have the operator, and in products, 25 times faster so."""
    dtypes = {tensor.dtype for tensor in tensors_in((args, kwargs))}
    if dtypes not in ({torch.float16}, {torch.bfloat16}) or operator._schema.is_mutable:
        return operator(*args, **kwargs)
    if operator.overloadpacket.__name__ not in MATRIX_PRODUCTS | CONVOLUTIONS:
        with suppress(NotImplementedError):
            return operator(*args, **kwargs)
    args, kwargs = tree_map_only(torch.Tensor, torch.Tensor.float, (args, kwargs))
    (dtype,) = dtypes
    return tree_map_only(torch.Tensor, lambda x: x.to(dtype) if x.is_floating_point() else x, operator(*args, **kwargs))
