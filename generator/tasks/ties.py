"""Follows the indices that a sort or its kin gives to the model's outputs, since among equal values any may do."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch.utils.weak import WeakIdKeyDictionary

from generator.tasks.recipes import Arguments, aten, storage_id, tensors_in

RUNNING = {aten.cummax, aten.cummin}
# PyTorch documents which of several equal values these point at, as it does for a stable sort.
DEFINED = {aten.argmax, aten.argmin, aten.max, aten.min}
RANKING = {aten.sort, aten.topk, aten.kthvalue, aten.median, aten.nanmedian, aten.mode, *RUNNING, *DEFINED}
COPIES = {aten.clone, aten._to_copy}
NO_SLOT = -1


@dataclass(frozen=True)
class Ties:
    """An output that holds a ranking's indices or, if their order is open, its values."""

    ranked: torch.Tensor  # the true values that were ranked, in rows
    slots: torch.Tensor  # for each element of the output, `row * width + place` among the results, or NO_SLOT
    width: int
    ranking: int  # the same for the outputs of one operator
    holds_indices: bool
    computed: bool  # the ranked values have rounding errors
    defined: bool
    running: bool
    descending: bool | None  # the order of the true result, if any other will do

    @property
    def is_open(self) -> bool:
        return self.computed or not self.defined


def joined(parts: Sequence[Ties], dim: int) -> Ties:
    """Those of an output that was computed in chunks along `dim`."""
    slots, rows = [], 0
    for part in parts:
        slots.append(part.slots.where(part.slots == NO_SLOT, part.slots + rows * part.width))
        rows += len(part.ranked)
    ranked, computed = torch.cat([part.ranked for part in parts]), any(part.computed for part in parts)
    return replace(parts[0], ranked=ranked, slots=torch.cat(slots, dim), computed=computed)


def stable_top(
    x: torch.Tensor, k: int, dim: int = -1, largest: bool = True, sorted: bool = True
) -> Sequence[torch.Tensor]:
    """Of the results that `topk` may give, the one that prefers earlier elements, for the steps that use it."""
    return [
        each.narrow(dim, 0, k).contiguous() if x.dim() else each
        for each in x.sort(stable=True, dim=dim, descending=largest)
    ]


@dataclass(frozen=True)
class _Pending:
    """Worked out only if it reaches an output."""

    source: int  # the ranked tensor's storage
    ties: Callable[[], Ties]


class Rankings:
    def __init__(self) -> None:
        self._held = WeakIdKeyDictionary()
        self._count = 0

    def ties(self, output: torch.Tensor) -> Ties | None:
        return self._held[output].ties() if output in self._held and output.numel() else None

    def forget(self, changed: Sequence[torch.Tensor]) -> None:
        storages = set(map(storage_id, changed))
        for tensor, pending in list(self._held.items()):
            if storages & {storage_id(tensor), pending.source}:
                del self._held[tensor]

    def follow(
        self, operator: Any, arguments: Arguments, results: list[torch.Tensor], twin: Callable[..., Any]
    ) -> None:
        if operator.overloadpacket in RANKING and (len(results) == 2 or "arg" in operator.__name__):
            self._start(operator, arguments, results, twin(arguments["self"]))
        elif held := [name for name in ("self", "other") if self._holds(arguments.get(name))]:
            for number, result in enumerate(results):
                if move := _move(operator, arguments, held[0], number, result):
                    before = self._held[arguments[held[0]]]
                    self._held[result] = replace(before, ties=_moved(before.ties, move))

    def _holds(self, value: Any) -> bool:
        return isinstance(value, torch.Tensor) and value in self._held

    def _start(self, operator: Any, arguments: Arguments, results: list[torch.Tensor], true: torch.Tensor) -> None:
        own, kind, shape = arguments["self"], operator.overloadpacket, results[-1].shape
        dim: Any = arguments.get("dim", None if kind in DEFINED else -1)
        descending = None if arguments.get("sorted", True) else arguments.get("largest", True)
        self._count = number = self._count + 1

        def ties(holds_indices: bool) -> Ties:
            rows = true.reshape(1, -1) if dim is None or not true.dim() else true.movedim(dim, -1)
            rows = rows.reshape(-1, rows.shape[-1])
            slots = torch.arange(shape.numel())
            if (width := shape.numel() // len(rows)) > 1:
                slots = slots.view(torch.empty(shape, device="meta").movedim(dim, -1).shape).movedim(-1, dim)
            computed = own.is_floating_point() and not torch.equal(own.double().nan_to_num(), true.nan_to_num())
            traits = computed, kind in DEFINED or bool(arguments.get("stable")), kind in RUNNING, descending
            return Ties(rows.to(own.dtype), slots.reshape(shape), width, number, holds_indices, *traits)

        self._held[results[-1]] = _Pending(storage_id(own), lambda: ties(True))
        if descending is not None:
            self._held[results[0]] = _Pending(storage_id(own), lambda: ties(False))


Move = Callable[[torch.Tensor], torch.Tensor]


def _moved(before: Callable[[], Ties], move: Move) -> Callable[[], Ties]:
    return lambda: replace(ties := before(), slots=move(ties.slots.contiguous()))


def _move(operator: Any, arguments: Arguments, held: str, number: int, result: torch.Tensor) -> Move | None:
    """What the operator does to the slots, if it only rearranges, converts or blanks out the elements."""
    kind, options = operator.overloadpacket, {name: value for name, value in arguments.items() if name != held}
    if result.dtype is torch.bool or result.is_floating_point() != arguments[held].is_floating_point():
        return None
    if kind in COPIES:
        return lambda slots: slots
    if kind is aten.masked_fill:
        return lambda slots: slots.masked_fill(options["mask"], NO_SLOT)
    if kind is aten.where:
        condition, shape = options["condition"], result.shape
        return lambda slots: slots.where(condition == (held == "self"), NO_SLOT).expand(shape)
    rearranges = operator.is_view or kind in (aten._unsafe_view, aten.flip)
    if rearranges and held == "self" and kind is not aten.as_strided and operator is not aten.view.dtype:
        return lambda slots: tensors_in(operator(slots, **options))[number]
    return None
