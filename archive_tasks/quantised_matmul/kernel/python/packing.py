"""Carries arguments that no schema type fits, such as a function or a nested list, as tensors, numbers and a text."""

import ast
from collections.abc import Iterable
from typing import Any

import torch

from .host import describe  # type: ignore[import-not-found]

TENSOR, NUMBER = 0, 1


def pack(values: list[Any]) -> tuple[list[torch.Tensor], list[Any], str]:
    tensors: list[torch.Tensor] = []
    numbers: list[Any] = []
    return tensors, numbers, _layout(values, tensors, numbers)


def _layout(value: Any, tensors: list[torch.Tensor], numbers: list[Any]) -> str:
    if isinstance(value, torch.Tensor):
        tensors.append(value)
        return str(TENSOR)
    if isinstance(value, (int, float, torch.SymInt)) and not isinstance(value, bool):
        numbers.append(value)
        return str(NUMBER)
    if isinstance(value, (list, tuple)):
        return f"[{', '.join([_layout(item, tensors, numbers) for item in value])}]"
    if isinstance(value, dict) and all(type(key) in (str, int) for key in value):
        return f"{{{', '.join([f'{key!r}: {_layout(item, tensors, numbers)}' for key, item in value.items()])}}}"
    return _described(value)


@torch.compiler.assume_constant_result
def _described(value: Any) -> str:
    return repr(describe(value))


class _Described(str):
    """Any other value only chooses a variant, so its description can stand in for it."""

    __slots__ = ()

    def __repr__(self) -> str:
        return str(self)


def unpack(tensors: Iterable[torch.Tensor], numbers: Iterable[Any], layout: str) -> list[Any]:
    remaining = {TENSOR: iter(tensors), NUMBER: iter(numbers)}

    def filled(part: Any) -> Any:
        if isinstance(part, list):
            return [filled(item) for item in part]
        if isinstance(part, dict):
            return {key: filled(item) for key, item in part.items()}
        return _Described(part) if isinstance(part, str) else next(remaining[part])

    return list(filled(ast.literal_eval(layout)))
