"""Records how an input function makes its tensors, without making them, and makes one later on demand."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

aten = torch.ops.aten
UNINITIALISED = {aten.empty, aten.empty_like, aten.empty_strided, aten.new_empty}

Arguments = dict[str, Any]
Edit = Callable[[Any, Arguments], Arguments]


def tensors_in(tree: object) -> list[torch.Tensor]:
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


def storage_id(tensor: torch.Tensor) -> int:
    """Equal for a tensor and its views, as long as one of them is alive."""
    return id(tensor.untyped_storage())


def by_name(operator: Any, args: tuple, kwargs: Arguments) -> Arguments:
    return dict(zip((argument.name for argument in operator._schema.arguments), args, strict=False)) | kwargs


def call_by_name(operator: Any, arguments: Arguments) -> Any:
    """Pass the leading arguments by position, since ATen's `self` and `from` are not usable as keywords."""
    args, kwargs = [], dict(arguments)
    for argument in operator._schema.arguments:
        if argument.kwarg_only or argument.name not in kwargs:
            break
        args.append(kwargs.pop(argument.name))
    return operator(*args, **kwargs)


def on_meta(operator: Any, args: tuple, kwargs: Arguments) -> Any:
    args, kwargs = tree_map_only(torch.Tensor, lambda tensor: tensor.to("meta"), (args, kwargs))
    if any(argument.name == "device" and argument.kwarg_only for argument in operator._schema.arguments):
        kwargs = kwargs | {"device": torch.device("meta")}
    return operator(*args, **kwargs)


@dataclass(eq=False)
class Step:
    operator: Any
    arguments: Arguments
    results: list[torch.Tensor]
    # The input function looked at these values, and later shapes may depend on them, so no seed may change them.
    pinned: bool = False


class Tape(TorchDispatchMode):
    """While it records, tensors are made on the meta device, and a value is computed only if it is asked for."""

    def __init__(self) -> None:
        super().__init__()
        self.steps: list[Step] = []
        self.paused = False

    @contextmanager
    def recording(self) -> Iterator[None]:
        with _ValueRequests(self), self:
            yield

    def __torch_dispatch__(self, func: Any, types: Any, args: tuple = (), kwargs: Arguments | None = None) -> Any:
        kwargs = kwargs or {}
        if self.paused:
            return func(*args, **kwargs)
        try:
            result = on_meta(func, args, kwargs)
        except (RuntimeError, NotImplementedError):  # Either it needs data, or the real call gives the real error.
            args, kwargs = tree_map_only(torch.Tensor, self.peek, (args, kwargs))
            return func(*args, **kwargs)
        self.steps.append(Step(func, by_name(func, args, kwargs), tensors_in(result)))
        return result

    def peek(self, tensor: torch.Tensor) -> torch.Tensor:
        for _, step in self._steps_behind(tensor):
            step.pinned = True
        self.paused = True
        try:
            return self.replay(tensor, seed=0)
        finally:
            self.paused = False

    def replay(self, tensor: torch.Tensor, seed: int, edit: Edit | None = None) -> torch.Tensor:
        """The values of a recorded tensor. `edit` may change each step's arguments first."""
        values: dict[int, torch.Tensor] = {}

        def value(recorded: torch.Tensor) -> torch.Tensor:
            return values[id(recorded)] if recorded.is_meta else recorded.clone()

        for number, step in self._steps_behind(tensor):
            # A seed for each step keeps two inputs consistent when one is derived from the other.
            torch.default_generator.manual_seed(hash((0 if step.pinned else seed, number)) % 2**32)
            arguments = tree_map_only(torch.Tensor, value, step.arguments)
            result = _on_cpu(step.operator, edit(step.operator, arguments) if edit else arguments)
            values.update(zip(map(id, step.results), tensors_in(result), strict=True))
        return value(tensor)

    def _steps_behind(self, tensor: torch.Tensor) -> list[tuple[int, Step]]:
        needed, steps = {storage_id(tensor)}, []
        for number, step in reversed(list(enumerate(self.steps))):
            if any(storage_id(result) in needed for result in step.results):
                needed.update(map(storage_id, tensors_in(step.arguments)))
                steps.append((number, step))
        return steps[::-1]


class _ValueRequests(TorchFunctionMode):
    """Answers the requests for values that never reach the dispatcher."""

    def __init__(self, tape: Tape) -> None:
        super().__init__()
        self.tape = tape

    def __torch_function__(self, func: Any, types: Any, args: tuple = (), kwargs: Arguments | None = None) -> Any:
        if func not in (torch.Tensor.tolist, torch.Tensor.numpy, torch.Tensor.__array__):
            return func(*args, **(kwargs or {}))
        values = self.tape.peek(args[0])
        self.tape.paused = True
        try:
            return func(values, *args[1:], **(kwargs or {}))
        finally:
            self.tape.paused = False


def _on_cpu(operator: Any, arguments: Arguments) -> Any:
    arguments = arguments | {name: None for name in ("generator", "device", "pin_memory") if name in arguments}
    result = call_by_name(operator, arguments)
    return result.zero_() if operator.overloadpacket in UNINITIALISED else result


@dataclass(frozen=True, eq=False)
class Recipe:
    """A tensor of a case: how it was made, and the shape at which to make it again."""

    tape: Tape
    recorded: torch.Tensor
    shape: tuple[int, ...]
    any_index: bool = False  # No range was given, so if the model indexes with it, it spans the axis.

    @property
    def dtype(self) -> torch.dtype:
        return self.recorded.dtype

    def meta(self) -> torch.Tensor:
        return torch.empty(self.shape, dtype=self.dtype, device="meta")

    def draw(self, seed: int, extents: tuple[int, int] | None = None) -> torch.Tensor:
        """Contiguous values. `extents` is the length of the axis that they index: as recorded, and now."""
        if not math.prod(self.shape):
            return torch.empty(self.shape, dtype=self.dtype)
        if extents and extents[0] == extents[1] and not self.any_index:
            extents = None
        try:
            values = self.tape.replay(self.recorded, seed, partial(self._resized, extents))
        except (RuntimeError, IndexError):  # The steps fit only their own sizes.
            values = self.tape.replay(self.recorded, seed)
        if values.shape != self.shape:
            values = values.flatten()[torch.randint(values.numel(), self.shape)]
        return (values.fmod(extents[1]) if extents else values).detach().contiguous()

    def _resized(self, extents: tuple[int, int] | None, operator: Any, arguments: Arguments) -> Arguments:
        moved = dict(zip(self.recorded.shape, self.shape, strict=True))
        changes: Arguments = {}
        if isinstance(size := arguments.get("size"), list | tuple):
            whole = tuple(size) == self.recorded.shape
            changes["size"] = list(self.shape) if whole else [moved.get(length, length) for length in size]
        if extents and operator.overloadpacket is aten.randint:
            for bound in {"low", "high"} & arguments.keys():
                changes[bound] = arguments[bound] * extents[1] // max(extents[0], 1)
            changes["high"] = extents[1] if self.any_index else max(changes["high"], changes.get("low", 0) + 1)
        return arguments | changes
