"""Reads cases from a safetensors file, whose keys are `[CASE.]ARGUMENT[.POSITION]`."""

import ast
import inspect
import json
import re
from collections import defaultdict
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any

import torch

from generator.contract import FailureError
from generator.tasks.captured import Captured
from generator.tasks.case_file import MAX_CASES, dtype_named
from generator.tasks.errors import bad_task
from generator.tasks.stored import Stored, listed, suggestion

KEY = re.compile(r"(?:(?P<case>.+?)[./])??(?P<argument>[^\W\d]\w*)(?:\.(?P<position>[0-9]{1,6}))?")
SCALARS = re.compile(r"\b(int|float|bool)\b")
Parameter = inspect.Parameter


def captured_cases(stored: Stored, forward: inspect.Signature, weights: Collection[str]) -> list[list[Any]]:
    """The positional arguments of each case, in the natural order of their names. `weights` are not theirs."""
    cases: dict[str, dict[str, Any]] = defaultdict(dict)
    for key in sorted(stored.tensors, key=_natural):
        if key not in weights or key in forward.parameters:
            _add_tensor(cases, stored, key, forward, weights)
    if not cases:
        raise _bad(stored, f"no tensor is named after an argument of forward{forward}.")
    if len(cases) > MAX_CASES:
        raise bad_task("too_large", f"{stored.name} has more than the limit of {MAX_CASES:,} cases.", stored.name)
    shared = cases.pop("") if len(cases) > 1 and "" in cases else {}
    attributes = _attributes(stored, forward)
    if stray := attributes.keys() - cases.keys() - {""}:
        raise _bad(stored, f"the metadata speaks of the case {listed(sorted(stray))}, which has no tensor.")
    return [
        _bound(stored, name, attributes[""] | shared | attributes[name] | cases[name], forward)
        for name in sorted(cases, key=_natural)
    ]


def is_argument(key: str, forward: inspect.Signature) -> bool:
    return bool((parts := KEY.fullmatch(key)) and parts["argument"] in forward.parameters)


def _natural(name: str) -> list[str | int]:
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]{1,18})", name))]


def _bad(stored: Stored, reason: str) -> FailureError:
    return bad_task("bad_case", f"{stored.name}: {reason}", stored.name)


def _add_tensor(
    cases: dict[str, dict[str, Any]], stored: Stored, key: str, forward: inspect.Signature, weights: Collection[str]
) -> None:
    parts = KEY.fullmatch(key)
    if not parts or parts["argument"] not in forward.parameters:
        known = f"an argument of forward ({listed(forward.parameters)}) nor a weight of the model ({listed(weights)})"
        raise _bad(stored, f"{key[:200]!r} is neither {known}.{suggestion(key, [*forward.parameters, *weights])}")
    case, name = cases[parts["case"] or ""], parts["argument"]
    value = _value(stored.tensors[key], forward.parameters[name])
    if parts["position"] is None and name not in case:
        case[name] = value
    elif (
        parts["position"] and isinstance(case.setdefault(name, []), list) and len(case[name]) == int(parts["position"])
    ):
        case[name].append(value)
    else:
        raise _bad(stored, f"{key!r} is out of place. Give {name!r} once, or as {name}.0, {name}.1 and so on.")


def _value(tensor: torch.Tensor, parameter: Parameter) -> Any:
    """The format holds only tensors, so a number is one without dimensions."""
    declared = str(parameter.annotation)
    is_number = isinstance(parameter.default, int | float) or SCALARS.search(declared)
    return tensor.item() if not tensor.dim() and is_number and "Tensor" not in declared else Captured.of(tensor)


def _attributes(stored: Stored, forward: inspect.Signature) -> dict[str, dict[str, Any]]:
    """By case. Metadata that names no argument is another tool's."""
    attributes: dict[str, dict[str, Any]] = defaultdict(dict)
    for key, text in stored.metadata.items():
        if (parts := KEY.fullmatch(key)) and parts["argument"] in forward.parameters and not parts["position"]:
            attributes[parts["case"] or ""][parts["argument"]] = _attribute(text)
    return attributes


def _attribute(text: str) -> Any:
    """Metadata is text: what `str` or `json.dumps` made of the value."""
    readers: list[Callable[[str], Any]] = [dtype_named] if text.startswith("torch.") else [ast.literal_eval, json.loads]
    for read in readers:
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return read(text)
    return text


def _bound(stored: Stored, case: str, given: dict[str, Any], forward: inspect.Signature) -> list[Any]:
    arguments = []
    for name, parameter in forward.parameters.items():
        if parameter.kind is Parameter.VAR_POSITIONAL:
            arguments += value if isinstance(value := given.get(name, []), list) else [value]
        elif parameter.kind in (Parameter.KEYWORD_ONLY, Parameter.VAR_KEYWORD):
            if name in given:
                raise _bad(stored, f"forward takes {name!r} only by keyword, and cases are passed by position.")
        elif name in given or parameter.default is not Parameter.empty:
            arguments.append(given.get(name, parameter.default))
        else:
            key = f"{case}.{name}".lstrip(".")
            raise _bad(stored, f"forward needs {name!r}, but there is no tensor or metadata named {key!r}.")
    return arguments
