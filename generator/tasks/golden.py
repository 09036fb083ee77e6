"""Loads a cann-bench task: the cases in its table, and the hooks in its golden.py."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from types import ModuleType
from typing import Any

import msgspec
import torch
from torch.utils._pytree import tree_map_only

from generator.proto import CASE_TABLES, GOLDEN, PROTO, Proto, has_proto, read_proto
from generator.tasks.case import Case
from generator.tasks.case_file import bad_line
from generator.tasks.case_table import Row, read_rows
from generator.tasks.errors import bad_task
from generator.tasks.ranges import one_each, tensor_of
from generator.tasks.recipes import Tape
from generator.tasks.stored import listed, spec
from generator.tasks.task import Task, forward_signature

SLIP_LIKENESS = 0.8
TEXT_TYPES = ("str", "string")
FLOAT_TYPES = ("float", "double", "float32", "float64")


def is_adapter(module: ModuleType, folder: Path) -> bool:
    return hasattr(module, "GOLDEN") and hasattr(module, "OPERATOR") and has_proto(folder)


def load_golden(module: ModuleType, folder: Path, table: Path | None) -> Task:
    """`module` is the model.py that was written around golden.py."""
    table = table or next((folder / name for name in CASE_TABLES if (folder / name).is_file()), None)
    if not table:
        raise bad_task("bad_case", f"There is no {' or '.join(CASE_TABLES)} beside {PROTO}.", PROTO)
    proto = read_proto(folder)
    operator, cases = _Operator(proto, module), []
    for line, row in read_rows(table):
        try:
            cases.append(operator.case(row))
        except (ValueError, TypeError, RuntimeError, OverflowError, msgspec.ValidationError) as error:
            raise bad_line(table, line, str(error).splitlines()[0]) from error
    return Task(folder, module.Model, cases, oracle=operator.oracle(), uncompared=proto.uncompared)


def _tensor_parameters(proto: Proto, signature: inspect.Signature) -> list[str]:
    """In the order of a case's shapes. golden.py need not call the inputs what proto.yaml does."""
    parameters = signature.parameters
    if proto.inputs and set(proto.inputs) <= parameters.keys():
        return proto.inputs
    declared = [name for name, each in parameters.items() if "Tensor" in str(each.annotation)]
    return declared or [name for name in parameters if name not in proto.attributes]


class _Operator:
    def __init__(self, proto: Proto, module: ModuleType) -> None:
        self.proto, self.forward = proto, forward_signature(module.Model)
        self._get_input = getattr(module.GOLDEN, "get_input", None)
        self._oracle = getattr(module.GOLDEN, f"{module.OPERATOR.__name__}_oracle", None)
        self.tensors = _tensor_parameters(proto, inspect.signature(module.OPERATOR))

    def case(self, row: Row) -> Case:
        attributes = {name: self._attribute(name, value) for name, value in (row.attrs or {}).items()}
        given = {name: value for name, value in attributes.items() if name in self.forward.parameters}
        self._refuse_slips(attributes)
        bound = self.forward.bind(**given | self._tensors(row, given))
        bound.apply_defaults()
        hook = self._get_input and _InputHook(self._get_input, self, attributes)
        return Case(str(row.case_id), [], list(bound.args), legalise=hook)

    def oracle(self) -> Callable[..., Any] | None:
        if not (oracle := self._oracle):
            return None
        return lambda *args: oracle(**self.forward.bind(*args).arguments)

    def _tensors(self, row: Row, attributes: dict[str, Any]) -> dict[str, Any]:
        shapes, tape = row.input_shape, Tape()
        if shapes and all(isinstance(length, int) for length in shapes):  # the one input's shape, bare
            shapes = [shapes]
        if len(shapes) > len(self.tensors):
            raise ValueError(f"it has {len(shapes)} shapes for the inputs {listed(self.tensors)}")
        if isinstance(ranges := row.value_range, dict):
            if stray := ranges.keys() - self.proto.inputs:
                raise ValueError(f"`value_range` names {listed(map(str, stray))}, which {PROTO} has no input for")
            ranges = [ranges.get(name) for name in self.proto.inputs]
        tensors = [tensor_of(*each, tape) for each in one_each(shapes, row.dtype, ranges)]
        named = zip(self.tensors, tensors, strict=False)
        return {name: tensor for name, tensor in named if tensor is not None or name not in attributes}

    def _refuse_slips(self, attributes: dict[str, Any]) -> None:
        """A case may carry attributes for other tools. A misspelt one would leave the default in its place."""
        unset = {name.lower(): name for name in self.forward.parameters if name not in [*attributes, *self.tensors]}
        for name in attributes.keys() - self.forward.parameters.keys() - self.proto.attributes.keys():
            for meant in get_close_matches(name[:80].lower(), unset, n=1, cutoff=SLIP_LIKENESS):
                raise ValueError(f"the operator has no attribute {name[:80]!r}. Did you mean {unset[meant]!r}?")

    def _attribute(self, name: str, value: Any) -> Any:
        declared = self.proto.attributes.get(name, "")
        # YAML takes `1e-5` and `inf` for text.
        if (isinstance(value, str) and declared not in TEXT_TYPES) or (type(value) is int and declared in FLOAT_TYPES):
            with suppress(ValueError):
                return int(value) if declared.startswith("int") else float(value)
        return value


@dataclass(frozen=True)
class _InputHook:
    """`get_input` turns drawn inputs into legal ones, such as indices without repeats."""

    get_input: Callable[..., Any]
    operator: _Operator
    attributes: dict[str, Any]

    def __call__(self, args: list[Any]) -> list[Any]:
        given, tensors = dict(zip(self.operator.forward.parameters, args, strict=True)), self.operator.tensors
        inputs = dict(zip(self.operator.proto.inputs, (given[name] for name in tensors), strict=False))
        attributes = {name: given.get(name, value) for name, value in self.attributes.items()}
        for name, legal in zip(tensors, self.get_input(**attributes | inputs), strict=False):
            before, after = tree_map_only(torch.Tensor, spec, [given[name], legal])
            if before != after:
                message = f"get_input() makes {name} {after}, but its case says {before}. It may change only values."
                raise bad_task("bad_case", message, GOLDEN)
            given[name] = legal
        return list(given.values())
