"""Keeps sizes and float attributes symbolic through Python that asks for plain numbers, or branches on them."""

import ast
import inspect
import math
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import Any
from unittest import mock

import numpy
import sympy
import torch
from torch import nn

from generator.compiler.names import python

_SYMBOLIC = (torch.SymInt, torch.SymFloat)


def _length(value: Any) -> Any:
    return value.shape[0] if isinstance(value, torch.Tensor) and value.dim() else len(value)


def _range(*bounds: Any) -> Any:
    """A loop over chunks is unrolled. That fixes how many there are, but need not fix the size or the chunk."""
    if len(bounds) < 3 or not any(isinstance(each, torch.SymInt) for each in bounds) or bounds[2] <= 0:
        return range(*bounds)
    start, stop, step = bounds
    return [start + number * step for number in range(int((stop - start + step - 1) // step))]


def _symbolic_type(plain: type, symbolic: type, convert: Callable[[Any], Any]) -> type:
    """Stands in for `int` or `float`, in calls and in `isinstance`."""

    class Kind(type):
        def __call__(cls, *args: Any, **kwargs: Any) -> Any:
            return convert(*args) if args and isinstance(args[0], _SYMBOLIC) else plain(*args, **kwargs)

        def __instancecheck__(cls, value: Any) -> bool:
            return isinstance(value, (plain, symbolic))

    return Kind(plain.__name__, (), {})


_BUILTINS = {
    "len": _length,
    "range": _range,
    "int": _symbolic_type(int, torch.SymInt, torch.sym_int),
    "float": _symbolic_type(float, torch.SymFloat, torch.sym_float),
}


@contextmanager
def symbolic_builtins(model: nn.Module, source: Path) -> Iterator[None]:
    """`len(x)`, `int(size)` and `sqrt(size)` give plain numbers, which would fix that size for good."""

    def root(sqrt: Any) -> Any:
        return lambda value, **options: (
            torch.sym_sqrt(value) if isinstance(value, _SYMBOLIC) else sqrt(value, **options)
        )

    with ExitStack() as stack:
        for names in _namespaces(model, source):
            replaceable = _only_called(names["__file__"]) - names.keys()
            stack.enter_context(mock.patch.dict(names, {name: _BUILTINS[name] for name in replaceable}))
        for library in (math, numpy):
            stack.enter_context(mock.patch.object(library, "sqrt", root(library.sqrt)))
        yield


def _namespaces(model: nn.Module, source: Path) -> list[dict[str, Any]]:
    """The globals of the submitted files."""
    modules = (getattr(module, "__dict__", {}) for module in list(sys.modules.values()))
    found = [inspect.unwrap(type(model).forward).__globals__, *modules]
    return [names for names in found if str(names.get("__file__")).startswith(f"{source}/")]


@cache
def _only_called(file: str) -> frozenset[str]:
    """The builtins that a file's functions never use as values, as in `dtype=int` or `type(k) is int`."""
    nodes = list(ast.walk(ast.parse(Path(file).read_bytes()))) if file.endswith(".py") else []
    harmless: list[ast.AST] = []
    for node in nodes:
        if isinstance(node, ast.Call):
            harmless.append(node.func)
            if isinstance(node.func, ast.Name) and node.func.id == "isinstance" and node.args:
                kinds = getattr(node.args[-1], "elts", node.args[-1:])
                harmless += [kind for kind in kinds if getattr(kind, "id", None) != "range"]
        for field in ("annotation", "returns"):
            harmless += ast.walk(getattr(node, field, None) or ast.Pass())
    as_values = {node.id for node in set(nodes) - set(harmless) if isinstance(node, ast.Name)}
    return frozenset(_BUILTINS.keys() - as_values)


@contextmanager
def following_branches(floats: dict[Any, str], scope: dict[str, Any], conditions: list[str]) -> Iterator[None]:
    """Take a branch on floats as this call does, and note its condition. `floats` gives each one's path in `scope`."""
    paths = {symbol: sympy.Symbol(path, extended_real=True) for symbol, path in floats.items()}
    decide = torch.SymBool.__bool__

    def branch(question: torch.SymBool) -> bool:
        symbols = question.node.expr.free_symbols
        if not symbols or not symbols <= paths.keys():
            return decide(question)
        condition = python(question.node.expr.xreplace(paths))
        holds = bool(eval(condition, {"math": math, "torch": torch, **scope}))
        conditions.append(condition if holds else f"not ({condition})")  # `<=` is not the opposite of `>` for a NaN
        return holds

    with (
        mock.patch.object(torch.SymBool, "__bool__", branch),
        mock.patch.object(torch.SymFloat, "__bool__", lambda number: bool(number != 0)),
    ):
        yield
