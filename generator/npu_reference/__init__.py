"""Stands in for `torch_npu` in a task's model, whose reference runs on the CPU and is traced without data."""

import functools
import importlib.machinery
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import ModuleType
from typing import Any, NoReturn

from generator.npu_reference import functions

NAMES = sorted(name for name in vars(functions) if name.startswith("npu_"))
_called: ContextVar[list[str]] = ContextVar("called")


def _unknown(name: str) -> NoReturn:
    raise AttributeError(f"Opwright has no CPU meaning for torch_npu.{name}. It has one for {', '.join(NAMES)}.")


def _noted(name: str) -> Callable[..., Any]:
    @functools.wraps(meaning := getattr(functions, name))
    def noted(*args: Any, **kwargs: Any) -> Any:
        _called.get([]).append(name)
        return meaning(*args, **kwargs)

    return noted


@contextmanager
def noting(called: list[str]) -> Iterator[None]:
    """Adds to `called` the name of each function that the block calls."""
    token = _called.set(called)
    try:
        yield
    finally:
        _called.reset(token)


def install() -> None:
    """Even where the real one is installed: its functions take no CPU tensors."""
    if (loaded := sys.modules.get("torch_npu")) is None:
        loaded = sys.modules["torch_npu"] = ModuleType("torch_npu")
        vars(loaded).update(__getattr__=_unknown, __spec__=importlib.machinery.ModuleSpec("torch_npu", None))
    vars(loaded).update({name: _noted(name) for name in NAMES})
