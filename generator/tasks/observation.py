"""Runs a case without data and notes what the model does: its operators, their cost and what indexes what."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from generator import npu_reference
from generator.contract import FailureError
from generator.tasks.case import Case
from generator.tasks.convolutions import Convolution, in_whole_tiles
from generator.tasks.errors import blamed_on
from generator.tasks.nominal import nominal_result
from generator.tasks.recipes import Arguments, by_name, on_meta, storage_id, tensors_in
from generator.tasks.stand_ins import stand_ins
from generator.tasks.task import Task
from generator.tasks.updates import overwritten, results_of
from generator.tasks.weights import weights_of
from generator.traits import CONVOLUTIONS, MATRIX_PRODUCTS, SCATTERS
from generator.zero_heads import RejectZeroHeads

CHEAP_ELEMENTS = 2**22
KEEP_VALUES = {"to_copy", "clone", "index", "clamp", "clamp_min"}  # an index is still one after these
CONTROL_ELEMENTS = 2**12  # an integer input up to this size may hold lengths that the model's Python reads


@dataclass(frozen=True)
class Call:
    operator: Any
    arguments: Arguments
    results: list[torch.Tensor]

    @property
    def name(self) -> str:
        """Such as "softmax" for `aten._softmax`, and "add" for `aten.add_`."""
        return self.operator.overloadpacket.__name__.strip("_")

    @property
    def operands(self) -> list[torch.Tensor]:
        return tensors_in(self.arguments)

    @property
    def is_product(self) -> bool:
        return self.name in MATRIX_PRODUCTS and bool(self.results)

    @property
    def convolution(self) -> Convolution | None:
        if self.name not in CONVOLUTIONS or not self.results:
            return None
        return Convolution(self.arguments, tuple(self.arguments.get("grad_output", self.results[0]).shape))

    @property
    def operations(self) -> int:
        if self.operator.is_view or not self.results:
            return 0
        if self.is_product:
            return 2 * self.results[0].numel() * self.operands[-2].shape[-1]
        if convolution := self.convolution:
            return convolution.operations
        return max(tensor.numel() for tensor in self.operands + self.results)

    @property
    def tiled_operations(self) -> int:
        if self.is_product:
            *batch, rows, cols = 1, 1, *self.results[0].shape
            return math.prod(batch) * in_whole_tiles(rows, cols, self.operands[-2].shape[-1])
        return self.convolution.tiled_operations if self.convolution else 0

    @property
    def overwritten(self) -> list[torch.Tensor]:
        return overwritten(self.operator, self.arguments)

    def bytes_changed(self, target: torch.Tensor) -> int:
        """A scatter is taken to change as many elements as its index or its values have."""
        others = [operand.numel() for operand in self.operands if operand is not target]
        return max(others) * target.itemsize if self.name in SCATTERS and others else target.nbytes

    def indexed(self) -> Iterator[tuple[torch.Tensor, int]]:
        """Each tensor that serves as an index, with the length of the axis that it points into."""
        match self.arguments:
            case {"self": source, "dim": int(dim), "index": torch.Tensor() as index}:
                yield index, source.shape[dim] if source.dim() else 1
            case {"self": source, "indices": list(indices)}:
                yield from ((i, n) for i, n in zip(indices, source.shape, strict=False) if i is not None)
            case {"weight": table, "indices": index} if self.name == "embedding":
                yield index, table.shape[0]
            case {"indices": index, "num_weights": rows}:
                yield index, rows
            case {"self": scores, "target": index} if self.name.startswith("nll_loss"):
                yield index, scores.shape[min(1, scores.dim() - 1)]


@dataclass
class Observation:
    inputs: list[torch.Tensor]
    weights: list[torch.Tensor]
    calls: list[Call] = field(default_factory=list)
    outputs: list[torch.Tensor] | None = None  # None if the model needs data to go on
    input_names: list[str] = field(default_factory=list)
    weight_names: list[str] = field(default_factory=list)
    npu_functions: list[str] = field(default_factory=list)  # the calls of `torch_npu`
    sized_by_data: bool = False  # the sizes here only stand in for those that data will give

    @property
    def written(self) -> dict[int, int]:
        """How many bytes the model changes in place, by position among the inputs and then the weights."""
        changed: Counter[int] = Counter()
        for call in self.calls:
            for tensor in call.overwritten:
                changed[storage_id(tensor)] += call.bytes_changed(tensor)
        given = enumerate(self.inputs + self.weights)
        return {number: min(x.nbytes, changed[storage_id(x)]) for number, x in given if storage_id(x) in changed}

    @property
    def results(self) -> list[torch.Tensor]:
        given = self.inputs + self.weights
        return results_of(self.outputs or [], [given[number] for number in self.written])

    @property
    def elements(self) -> int:
        """Of the largest tensor, be it given or computed; or a third of all that go in and out, as with long lists."""
        made = [result for call in self.calls if not call.operator.is_view for result in call.results]
        together = sum(tensor.numel() for tensor in self.inputs + self.weights + (self.outputs or []))
        return max([together // 3, *(tensor.numel() for tensor in self.inputs + self.weights + made)])

    @property
    def operations(self) -> int:
        return sum(call.operations for call in self.calls)

    @property
    def scattered(self) -> int:
        """How many indices the largest scatter has. A sort scatters its keys, the more often the wider they are."""
        indices = (index for call in self.calls if call.name in SCATTERS for index, _ in call.indexed())
        keys = (call.operands[0] for call in self.calls if call.name in ("sort", "unique2"))
        return max([0, *(index.numel() for index in indices), *(each.nbytes // 4 for each in keys)])

    @property
    def tiled_operations(self) -> int:
        """About what the model's products cost on the Cube."""
        return sum(call.tiled_operations for call in self.calls)

    @property
    def convolutions(self) -> list[Convolution]:
        return [each for call in self.calls if (each := call.convolution)]

    def extents(self) -> dict[int, int]:
        """For each input that the model indexes with, the length of the shortest axis that it points into."""
        origin = {storage_id(x): n for n, x in enumerate(self.inputs) if x.dtype in (torch.int32, torch.int64)}
        extents: dict[int, int] = {}
        for call in self.calls:
            if call.name in KEEP_VALUES and call.results and storage_id(call.operands[0]) in origin:
                origin[storage_id(call.results[0])] = origin[storage_id(call.operands[0])]
            for index, extent in call.indexed():
                if (number := origin.get(storage_id(index))) is not None:
                    extents[number] = min(extent, extents.get(number, extent))
        return extents


class _Watch(TorchDispatchMode):
    def __init__(self, seen: Observation) -> None:
        super().__init__()
        self.seen, self.calls = seen, seen.calls
        self.has_integers = not all(x.is_meta for x in seen.inputs)

    def __torch_dispatch__(self, func: Any, types: Any, args: tuple = (), kwargs: Any = None) -> Any:
        # Noted before it runs, so that an operator that needs data is still seen.
        self.calls.append(call := Call(func, by_name(func, args, kwargs or {}), []))
        needs_data = torch.Tag.data_dependent_output in func.tags and not any(x.is_meta for x in call.operands)
        constant = not call.operands or func is torch.ops.aten.lift_fresh.default
        keep_real = needs_data or (constant and "size" not in call.arguments)
        if self.has_integers and _is_cheap(call):
            stays = {"device": None} if func is torch.ops.aten._to_copy.default else {}  # or it would lose its values
            result = func(*args, **(kwargs or {}) | stays)
        elif keep_real:
            result = func(*args, **(kwargs or {}))
        elif (result := nominal_result(func, call.arguments)) is not None:
            self.seen.sized_by_data = True
        else:
            result = on_meta(func, args, kwargs or {})
        call.results.extend(tensors_in(result))
        if self.has_integers and any(not x.is_meta and (x >= extent).any() for x, extent in call.indexed()):
            raise IndexError("An index is out of range.")  # which the meta device does not test
        if convolution := call.convolution:
            convolution.check()
        return result


def _is_cheap(call: Call) -> bool:
    sizes = [math.prod(call.arguments.get("size", ())), *(x.numel() for x in call.operands)]
    return max(sizes) <= CHEAP_ELEMENTS and not any(x.is_meta for x in call.operands)


def observe(task: Task, case: Case) -> Observation:
    """Raises FailureError if the model rejects the case. One that needs data is given its small integer inputs."""
    model, args = task.example(case)
    seen = _observed(task, case, model, args)
    if seen.outputs is None and any(small := [_is_control(x) for x in seen.inputs]):
        with suppress(FailureError):
            with blamed_on(task.folder, case.name):
                drawn = [x.draw(seed=0) if real else x.meta() for x, real in zip(case.inputs, small, strict=True)]
                args = case.arguments(case.legal(drawn))
            if (informed := _observed(task, case, model, args)).outputs is not None:
                return replace(informed, sized_by_data=True)
    return seen


def _is_control(x: torch.Tensor) -> bool:
    return x.dtype in (torch.int32, torch.int64) and x.numel() <= CONTROL_ELEMENTS


def _observed(task: Task, case: Case, model: torch.nn.Module, args: Sequence[Any]) -> Observation:
    weights = weights_of(model)
    seen = Observation(tensors_in(args), list(weights.values()))
    seen.input_names, seen.weight_names = task.input_names(case), list(weights)
    with blamed_on(task.folder, case.name), torch.no_grad():
        try:
            with _Watch(seen), npu_reference.noting(seen.npu_functions), stand_ins(), RejectZeroHeads():
                seen.outputs = tensors_in(model(*args))
        except Exception as error:
            if not (isinstance(error, NotImplementedError) or "meta" in str(error).lower() or seen.sized_by_data):
                raise
    return seen


def observe_own_case(task: Task, case: Case) -> Observation:
    """Like `observe`, but a small case that the model rejects is run for real, for PyTorch's usual message."""
    try:
        return observe(task, case)
    except FailureError:
        model, args = task.example(case)
        if Observation(tensors_in(args), list(weights_of(model).values())).elements <= CHEAP_ELEMENTS:
            with blamed_on(task.folder, case.name), torch.no_grad():
                task.model(case, seed=0)(*case.arguments(case.legal([each.draw(seed=0) for each in case.inputs])))
        raise


def observe_if_valid(task: Task, case: Case) -> Observation | None:
    """None if the model rejects these sizes, or if only data could tell."""
    try:
        seen = observe(task, case)
    except FailureError:
        return None
    return seen if seen.outputs is not None and _suits_hook(case) else None


def _suits_hook(case: Case) -> bool:
    """A task's `get_input` may tie sizes that its model does not, as when it cuts the values out of the keys."""
    with suppress(Exception), torch.device("meta"):  # a hook that needs data says nothing about the sizes
        try:
            case.legal([recipe.meta() for recipe in case.inputs])
        except FailureError:
            return False
    return True
