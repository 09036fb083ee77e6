"""The registered operator's signature, from the values that its variants were traced with."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

import torch

from generator.compiler.drop_in.fakes import Outcome
from generator.compiler.variants import Variant

# A number is a Scalar, since `float` would turn 2 into 2.0, and so change the dtype of an integer tensor's result.
TYPES = {torch.Tensor: "Tensor", bool: "bool", int: "Scalar", float: "Scalar", str: "str", torch.dtype: "ScalarType"}


@dataclass(frozen=True)
class Schema:
    """Arguments that no schema type fits, such as a function or a nested list, travel packed after the others."""

    text: str
    packed: list[int]  # their positions among the variants' parameters
    structures: dict[int, str]  # by the number of tensors returned

    def padding(self, outcome: Outcome) -> int:
        """The empty tensors that a variant adds, so that their number tells its structure from the others."""
        return next(size for size, each in self.structures.items() if each == outcome.structure) - len(outcome.fakes)


def schema_of(variants: Sequence[Variant], outcomes: Sequence[Outcome]) -> Schema:
    parameters, names = variants[0].trace.call.interface.host_names()
    changed = set().union(*(outcome.changed for outcome in outcomes))
    types = [_unified(values) for values in zip(*(variant.trace.call.values for variant in variants), strict=True)]
    declared = [(kind, name, name in changed) for kind, name in zip(types, parameters, strict=True) if kind]
    if packed := [position for position, kind in enumerate(types) if not kind]:
        declared.append(("Tensor[]", names.fresh("other_tensors"), any(parameters[at] in changed for at in packed)))
        declared += [("Scalar[]", names.fresh("other_numbers"), False), ("str", names.fresh("others"), False)]
    arguments = (
        f"{kind.replace('Tensor', f'Tensor(a{number}!)') if is_changed else kind} {name}"
        for number, (kind, name, is_changed) in enumerate(declared)
    )
    structures = _structures(outcomes)
    size = next(iter(structures))
    returns = "Tensor[]" if len(structures) > 1 else "Tensor" if size == 1 else f"({', '.join(['Tensor'] * size)})"
    return Schema(f"({', '.join(arguments)}) -> {returns}", packed, structures)


def _structures(outcomes: Sequence[Outcome]) -> dict[int, str]:
    structures: dict[int, str] = {}
    for structure, size in {outcome.structure: len(outcome.fakes) for outcome in outcomes}.items():
        structures[next(free for free in count(size) if free not in structures)] = structure
    return structures


def _unified(values: Sequence[Any]) -> str | None:
    kinds = {_type_of(value) for value in values if value is not None} or {"Tensor"}
    if kinds == {"SymInt[]", "Scalar[]"}:
        kinds = {"Scalar[]"}
    if len(kinds) > 1 or not (kind := kinds.pop()):
        return None
    return f"{kind}?" if any(value is None for value in values) else kind


def _type_of(value: Any) -> str | None:
    if not isinstance(value, list | tuple):
        return next((name for kind, name in TYPES.items() if isinstance(value, kind)), None)
    if all(type(item) is int for item in value):
        return "SymInt[]"
    items = set(map(_type_of, value))
    return f"{items.pop()}[]" if items in ({"Tensor"}, {"Scalar"}) else None
