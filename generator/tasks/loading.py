"""Imports a submitted model and finds its cases."""

import importlib.machinery
import importlib.util
import json
import random
import sys
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy
import torch

from generator import npu_reference
from generator.contract import FailureError
from generator.tasks.captured_cases import captured_cases
from generator.tasks.captured_weights import captured_weights, files_beside
from generator.tasks.case import Case, with_recipes
from generator.tasks.case_file import MAX_CASES, read_cases
from generator.tasks.case_table import is_table
from generator.tasks.errors import bad_task, blamed_on
from generator.tasks.golden import is_adapter, load_golden
from generator.tasks.recipes import Tape
from generator.tasks.stored import SUFFIX, is_stored, open_stored
from generator.tasks.task import Task, forward_signature, without_data


def load_task(folder: Path, model_file: str, cases_file: str | None = None) -> Task:
    """Load a task without allocating its tensors. A `cases_file` wins over the model's input functions."""
    folder = folder.absolute()
    npu_reference.install()
    with blamed_on(folder):
        module = import_file(folder / model_file, "submitted_model")
    model_class = getattr(module, "Model", None)
    if not (isinstance(model_class, type) and issubclass(model_class, torch.nn.Module)):
        raise bad_task("no_model", f"{model_file} does not define `class Model(torch.nn.Module)`.", model_file)
    if model_class.forward is torch.nn.Module.forward:
        raise bad_task("no_model", f"The Model in {model_file} has no `forward` method.", model_file)

    given = folder / cases_file if cases_file else None
    if is_adapter(module, folder) and (not given or is_table(given)):
        return load_golden(module, folder, given)
    init = with_recipes(*_record(module.get_init_inputs, folder)) if hasattr(module, "get_init_inputs") else []
    groups, weights = _cases_and_weights(module, init, folder / model_file, given)
    cases = [Case(str(number), init, args) for number, args in enumerate(groups, 1)]
    return Task(folder, model_class, cases, weights)


def _cases_and_weights(
    module: ModuleType, init: list[Any], path: Path, given: Path | None
) -> tuple[list[list[Any]], dict[str, torch.Tensor]]:
    forward, own = forward_signature(module.Model), path.with_suffix(SUFFIX)
    if not (given or _has_input_function(module) or _case_file_beside(path)) and own.is_file():
        given = own
    stored = open_stored(given) if given and is_stored(given) else None
    beside, names, weights = [file for file in files_beside(path) if file != given], [], {}
    if stored or beside:
        with blamed_on(path.parent), chdir(path.parent):
            model = without_data(module.Model, Case("", init, []))
            names = list(model.state_dict())
        weights = captured_weights(model, stored, list(map(open_stored, beside))) if names else {}
    if stored:
        return captured_cases(stored, forward, names), weights
    return read_cases(given, forward) if given else _own_cases(module, path), weights


def _has_input_function(module: ModuleType) -> bool:
    return hasattr(module, "get_input_groups") or hasattr(module, "get_inputs")


def import_file(path: Path, name: str) -> ModuleType:
    """Run a file as a module that can import and open the files beside it."""
    loader = importlib.machinery.SourceFileLoader(name, str(path))
    spec = importlib.util.spec_from_file_location(name, path, loader=loader)
    assert spec
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    sys.path.insert(0, str(path.parent))
    _seed()
    with chdir(path.parent):
        exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
    return module


def _seed() -> None:
    """Every job loads the task afresh, and all must see the same cases."""
    random.seed(0)
    numpy.random.seed(0)
    torch.default_generator.manual_seed(0)


def _record(function: Callable[[], Any], folder: Path) -> tuple[list[Any], Tape]:
    tape = Tape()
    _seed()
    with blamed_on(folder), chdir(folder), tape.recording():
        result = function()
        if hasattr(result, "__next__"):
            result = [item for _, item in zip(range(MAX_CASES + 1), result, strict=False)]
    if not isinstance(result, list | tuple | None):
        raise bad_task("bad_case", f"{function.__name__}() must return a list, not a {type(result).__name__}.")
    return list(result or []), tape


def _own_cases(module: ModuleType, path: Path) -> list[list[Any]]:
    beside = _case_file_beside(path)
    if not _has_input_function(module):
        if beside is None:
            message = f"{path.name} has no get_inputs() or get_input_groups(), and no single case file lies beside it."
            raise bad_task("bad_case", message, path.name)
        return read_cases(beside, forward_signature(module.Model))
    try:
        return _from_function(module, path.parent)
    except FailureError as error:
        if beside is None or not hasattr(module, "get_input_groups"):
            raise
        # The function cannot say which line of its file is bad, nor find the file once either is renamed.
        cases = read_cases(beside, forward_signature(module.Model))
        if isinstance(error.__cause__, FileNotFoundError | json.JSONDecodeError):
            return cases
        raise


def _case_file_beside(model: Path) -> Path | None:
    files = [file for file in model.parent.iterdir() if file.suffix.lower() in (".json", ".jsonl")]
    files = [file for file in files if file.stem == model.stem] or [
        file for file in files if file.name not in ("performance.json", "verdicts.json")
    ]
    return files[0] if len(files) == 1 else None


def _from_function(module: ModuleType, folder: Path) -> list[list[Any]]:
    if not hasattr(module, "get_input_groups"):
        return [with_recipes(*_record(module.get_inputs, folder))]
    groups, tape = _record(module.get_input_groups, folder)
    if len(groups) > MAX_CASES:
        raise bad_task("too_large", f"get_input_groups() gives more than the limit of {MAX_CASES:,} cases.")
    if not groups or not all(isinstance(group, list | tuple) for group in groups):
        raise bad_task("bad_case", "get_input_groups() must return at least one case, each a list of arguments.")
    return [with_recipes(group, tape) for group in groups]
