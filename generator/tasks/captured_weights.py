"""Finds a model's real weights in safetensors files, and holds them against its state_dict."""

import ast
import inspect
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import nn

from generator.tasks.captured_cases import is_argument
from generator.tasks.errors import bad_task
from generator.tasks.stored import SUFFIX, Stored, listed, spec, suggestion


def files_beside(model: Path) -> list[Path]:
    """A model that names such a file reads it itself, under names of its own."""
    paths = dict.fromkeys([model.with_suffix(SUFFIX), model.with_name(f"weights{SUFFIX}")])
    return [path for path in paths if path.is_file() and not _names(model, path)]


def _names(model: Path, file: Path) -> bool:
    """In full, or by the suffix alone, which it adds to its own name."""
    strings = (node.value for node in ast.walk(ast.parse(model.read_bytes())) if isinstance(node, ast.Constant))
    return any(isinstance(text, str) and Path(text).name in (file.name, SUFFIX) for text in strings)


def captured_weights(model: nn.Module, cases: Stored | None, files: Sequence[Stored]) -> dict[str, torch.Tensor]:
    """All of the model's weights or none: a file of their own must hold them, and the cases' file may."""
    wanted = model.state_dict(keep_vars=True)
    forward = inspect.signature(model.forward)
    for file in files:
        if stray := [key for key in file.tensors if key not in wanted and not is_argument(key, forward)]:
            message = f"{file.name}: the model has no weight {listed(stray)}. It has {listed(wanted)}."
            raise bad_task("bad_case", message + suggestion(stray[0], wanted), file.name)
    found: dict[str, torch.Tensor] = {}
    holders = [file for file in (*files, cases) if file and file.tensors.keys() & wanted.keys()]
    for file in holders:
        for key in file.tensors.keys() & wanted.keys():
            if file is not cases or key not in forward.parameters:
                _check(file, key, wanted[key], found.setdefault(key, file.tensors[key]))
    given = {id(wanted[key]) for key in found}  # tied weights are saved once
    if found and (missing := [key for key, weight in wanted.items() if id(weight) not in given]):
        message = f"{holders[0].name} lacks the model's {listed(missing)}. Save its whole state_dict()."
        raise bad_task("bad_case", message, holders[0].name)
    return found


def _check(file: Stored, key: str, wanted: torch.Tensor, earlier: torch.Tensor) -> None:
    given = file.tensors[key]
    if (given.dtype, given.shape) != (wanted.dtype, wanted.shape):
        fix = "the dtype that Model.__init__ gives it" if given.shape == wanted.shape else "get_init_inputs()"
        message = f"{file.name}: {key!r} is {spec(given)}, but the model's is {spec(wanted)}. Check {fix}."
        raise bad_task("bad_case", message, file.name)
    if earlier is not given and not torch.allclose(earlier, given, rtol=0, atol=0, equal_nan=True):
        raise bad_task("bad_case", f"{file.name} and another file give {key!r} different values.", file.name)
