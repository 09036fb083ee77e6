"""One call of the model, described without data, and the same call at other sizes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

from generator.tasks.recipes import Recipe, Tape, tensors_in


@dataclass(frozen=True)
class Slot:
    """A number in a case that may be a size: a tensor's dimension or an integer argument."""

    value: int
    in_constructor: bool
    tensor: int | None = None  # which of `Case.inputs` or, in the constructor, which of its tensors
    axis: int | None = None


@dataclass(frozen=True, eq=False)
class Case:
    """The positional arguments of the constructor and of `forward`, with a Recipe in place of each tensor."""

    name: str
    init: list[Any]
    args: list[Any]
    original: "Case | None" = None  # the task's own case, if this one was resized
    legalise: Callable[[list[Any]], list[Any]] | None = None  # the task's hook, from drawn arguments to legal ones

    @property
    def inputs(self) -> list[Recipe]:
        return [leaf for leaf in tree_leaves(self.args) if isinstance(leaf, Recipe)]

    @property
    def slots(self) -> list[Slot]:
        return _slots(self.init, in_constructor=True) + _slots(self.args, in_constructor=False)

    @property
    def sizes(self) -> list[int]:
        return [slot.value for slot in self.slots]

    def arguments(self, inputs: Sequence[torch.Tensor]) -> list[Any]:
        remaining = iter(inputs)
        return tree_map_only(Recipe, lambda _: next(remaining), self.args)

    def legal(self, inputs: list[torch.Tensor]) -> list[torch.Tensor]:
        """Drawn inputs as the task wants them. This may run its code."""
        if not self.legalise:
            return inputs
        return [tensor.contiguous() for tensor in tensors_in(self.legalise(self.arguments(inputs)))]

    def resized(self, sizes: Sequence[int], name: str | None = None) -> "Case":
        """This case with a new value in each slot."""
        remaining = iter(sizes)

        def resize(leaf: Any) -> Any:
            if isinstance(leaf, Recipe):
                return replace(leaf, shape=tuple(next(remaining) for _ in leaf.shape))
            return next(remaining) if type(leaf) is int else leaf

        init, args = tree_map(resize, (self.init, self.args))
        return replace(self, name=name or self.name, init=init, args=args, original=self.original or self)


def with_recipes(arguments: Sequence[Any], tape: Tape) -> list[Any]:
    """Replace the tensors that were made while `tape` recorded."""

    def convert(leaf: Any) -> Any:
        if isinstance(leaf, torch.Tensor):
            return Recipe(tape, leaf, tuple(leaf.shape))
        return tuple(leaf) if isinstance(leaf, torch.Size) else leaf

    return tree_map(convert, list(arguments))


def _slots(arguments: list[Any], in_constructor: bool) -> list[Slot]:
    slots, tensors = [], 0
    for leaf in tree_leaves(arguments):
        if isinstance(leaf, Recipe):
            slots += [Slot(length, in_constructor, tensors, axis) for axis, length in enumerate(leaf.shape)]
            tensors += 1
        elif type(leaf) is int:
            slots.append(Slot(leaf, in_constructor))
    return slots
