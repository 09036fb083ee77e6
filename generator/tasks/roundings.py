"""Where a model rounds a float that lies at a boundary, two whole numbers are right. This follows the other one."""

from typing import Any

import torch
from torch.utils._pytree import tree_map_only
from torch.utils.weak import WeakIdKeyDictionary

from generator.tasks.recipes import aten, tensors_in

# How near a boundary counts as at it, relative to the value, beyond twice PyTorch's own error; and at the most.
NEAR, FARTHEST = 2.0**-16, 0.125
# Floats of which more than this share are whole were clamped or rounded before, and are not at a boundary by chance.
WHOLE_BY_CHANCE = 1 / 16
ROUNDINGS = {
    getattr(aten, name + suffix): getattr(torch, name)
    for name in ("round", "floor", "ceil", "trunc")
    for suffix in ("", "_")
}
# With the elementwise operators and views, these carry a rounded value to an output. A sort or an argmax does not.
MOVES = {
    *(aten._to_copy, aten.copy_, aten.cat, aten.stack, aten._unsafe_view, aten.constant_pad_nd, aten.masked_fill_),
    *(aten.index, aten.index_select, aten.gather, aten.index_put, aten.index_put_, aten.index_copy_, aten.flip),
}


class Roundings:
    """Keeps a second copy of each float64 twin's memory that a rounding reaches, so that views of it follow too."""

    def __init__(self) -> None:
        self._others = WeakIdKeyDictionary()

    def other(self, twin: torch.Tensor) -> torch.Tensor:
        """`twin` with every rounding at a boundary taken the other way. It is `twin` itself if there is none."""
        memory = self._others.get(twin.untyped_storage())
        return twin if memory is None else memory.as_strided(twin.shape, twin.stride(), twin.storage_offset())

    def neighbours(self, twin: torch.Tensor) -> torch.Tensor | None:
        """For an integer result, the other right value of each element, which is never more than one away."""
        if twin.is_floating_point() or twin.dtype is torch.bool or (other := self.other(twin)) is twin:
            return None
        return torch.where(torch.maximum(other, twin) - torch.minimum(other, twin) == 1, other, twin)

    def run(self, operator: Any, own: torch.Tensor | None, args: tuple, kwargs: dict[str, Any]) -> Any:
        """Applies `operator` to the twins in `args`. `own` is PyTorch's own operand, if the operator rounds it."""
        reached = self._others and any(x.untyped_storage() in self._others for x in tensors_in((args, kwargs)))
        other = None
        if reached and (torch.Tag.pointwise in operator.tags or operator.overloadpacket in MOVES):
            other = self._carried(operator, args, kwargs)
        elif own is not None and (nudged := _across_boundary(own, args[0], operator.overloadpacket)) is not None:
            other = operator(nudged, *args[1:], **kwargs)
        result = operator(*args, **kwargs)
        if isinstance(other, torch.Tensor) and other.shape == result.shape:  # a mask may keep more or fewer
            self._keep(result, other)
        elif reached and operator._schema.is_mutable:  # what it writes is exact
            for twin in tensors_in((args, kwargs)):
                self._others.pop(twin.untyped_storage(), None)
        return result

    def _carried(self, operator: Any, args: tuple, kwargs: dict[str, Any]) -> Any:
        """None if the other side is an index out of range or a divisor of 0, which is no fault of the model's."""
        carried = (lambda twin: self.other(twin).clone()) if operator._schema.is_mutable else self.other
        other_args, other_kwargs = tree_map_only(torch.Tensor, carried, (args, kwargs))
        try:
            return operator(*other_args, **other_kwargs)
        except (IndexError, RuntimeError):
            return None

    def _keep(self, twin: torch.Tensor, other: torch.Tensor) -> None:
        if (storage := twin.untyped_storage()) not in self._others:
            self._others[storage] = twin.as_strided([storage.nbytes() // twin.itemsize], [1], 0).clone()
        self.other(twin).copy_(other)


def rounded_operand(operator: Any, args: tuple, kwargs: dict[str, Any]) -> torch.Tensor | None:
    """A copy of the floats that this call makes whole numbers of."""
    target = kwargs.get("dtype") if operator is aten._to_copy.default else None
    truncates = target in (torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64)
    rounds = truncates or (operator.overloadpacket in ROUNDINGS and not kwargs)
    return args[0].to(torch.float64, copy=True) if rounds and args[0].is_floating_point() and args[0].numel() else None


def _across_boundary(own: torch.Tensor, twin: torch.Tensor, operator: Any) -> torch.Tensor | None:
    """`twin`, moved across a boundary where one is within reach. None if PyTorch's own floats are exact."""
    size, error = twin.abs().add_(1), (own - twin).abs_().nan_to_num_(0, 0)
    if not (largest := (error / size).nan_to_num_(0).max().item()):
        return None
    reach = torch.maximum(size.mul_(NEAR + 2 * largest).clamp_(max=FARTHEST), error)
    whole, lower = ROUNDINGS.get(operator, torch.trunc), twin - reach
    nudged, is_whole = torch.where(whole(lower) != whole(twin), lower, reach.add_(twin)), twin.frac() == 0
    return own.where(is_whole, nudged) if is_whole.count_nonzero() > WHOLE_BY_CHANCE * twin.numel() else nudged
