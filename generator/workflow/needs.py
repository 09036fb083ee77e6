"""Works out, without running a model, which of the files beside it the task needs."""

import ast
import json
import os
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from generator.gates import spec_file
from generator.proto import CASE_TABLES, GOLDEN, PROTO, has_proto
from generator.workflow.project import GIVEN_CASES_SUFFIXES

MAX_SOURCE_BYTES = 2**20
MAX_CASES_BYTES = 8 * 2**20
REFERENCE = re.compile(rb'"file"\s*:\s*("[^"]{1,1000}\.safetensors")', re.IGNORECASE)
CASE_SUFFIXES = (".json", ".jsonl")
# A string in a stranger's model must not be able to fetch a key or a database from the folder that it was saved to.
DATA_SUFFIXES = (*CASE_SUFFIXES, ".yaml", ".yml", ".csv", ".txt", ".npy", ".npz", ".pt", ".pth", ".safetensors", ".bin")


def needed_files(model: Path) -> Iterator[Path]:
    """The model's case files and spec, the modules it imports from beside it, and the data files that they name."""
    for cases in _case_files(model):
        yield cases  # before it is read, so that the caller can refuse it
        yield from referred_files(cases)
    yield from filter(_is_file, [model.with_suffix(".safetensors"), model.with_name("weights.safetensors")])
    yield from filter(None, [spec_file(model.parent)])
    sources = [model]
    if has_proto(model.parent):
        yield from filter(_is_file, (model.with_name(name) for name in (PROTO, GOLDEN, *CASE_TABLES)))
        sources.append(model.with_name(GOLDEN))
    for source in sources:
        nodes = list(ast.walk(_parse(source)))
        yield from _named_files(nodes, source, model.parent)
        for module in _imported_files(nodes, source, model.parent):
            if module not in sources:
                yield module  # before it is read, so that the caller can refuse it
                sources.append(module)


def referred_files(cases: Path) -> list[Path]:
    """The captured tensors that a JSON case file names."""
    if cases.suffix.lower() == ".safetensors":
        return []
    with cases.open("rb") as file:
        found = set(REFERENCE.findall(file.read(MAX_CASES_BYTES)))
    names = []
    for text in sorted(found):
        with suppress(ValueError):  # The run reports it, with its line.
            names.append(json.loads(text))
    return [cases.parent / name for name in names if is_plain(name) and _is_file(cases.parent / name)]


def _parse(source: Path) -> ast.AST:
    """What does not parse needs nothing. The run reports it, with its line."""
    try:
        with source.open("rb") as file, warnings.catch_warnings(action="ignore"):
            return ast.parse(file.read(MAX_SOURCE_BYTES))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return ast.parse("")


def _case_files(model: Path) -> list[Path]:
    own = [path for suffix in (*CASE_SUFFIXES, *GIVEN_CASES_SUFFIXES) if _is_file(path := model.with_suffix(suffix))]
    if own or b"get_input" in model.read_bytes():
        return own
    # A model with no input function may keep its cases under the operator's name, if there is no doubt which file.
    others = [path for path in model.parent.iterdir() if path.suffix.lower() in CASE_SUFFIXES and holds_cases(path)]
    return others if len(others) == 1 else []


def holds_cases(path: Path) -> bool:
    if path.name == "verdicts.json" or not _is_file(path) or not os.access(path, os.R_OK):
        return False
    with path.open("rb") as file:
        return b'"inputs"' in file.read(4096)


def _imported_files(nodes: list[ast.AST], source: Path, root: Path) -> Iterator[Path]:
    for node in nodes:
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield from _module_files(root, alias.name)
        elif isinstance(node, ast.ImportFrom) and node.level <= len(source.relative_to(root).parts):
            base = source.parents[node.level - 1] if node.level else root
            for alias in node.names:
                yield from _module_files(base, f"{node.module or ''}.{alias.name}")


def _module_files(folder: Path, dotted_name: str) -> Iterator[Path]:
    for part in filter(None, dotted_name.split(".")):
        yield from filter(_is_file, [folder / f"{part}.py", folder / part / "__init__.py"])
        folder /= part


def _named_files(nodes: list[ast.AST], source: Path, root: Path) -> Iterator[Path]:
    strings = {node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)}
    names = sorted(name for name in strings if name.lower().endswith(DATA_SUFFIXES))
    names += [source.stem + name for name in names]  # as in splitext(__file__)[0] + "_cases.json"
    bases = sorted({root, source.parent})
    bases += [base / name for base in bases for name in sorted(strings) if is_plain(name) and _is_folder(base / name)]
    yield from filter(_is_file, (base / name for base in bases for name in names if is_plain(name)))


def is_plain(name: str) -> bool:
    """Below the folder and not hidden."""
    path = Path(name)
    return bool(path.parts) and not path.is_absolute() and not any(part.startswith(".") for part in path.parts)


# Unlike Path's methods, these answer no to a string that is too long to be a name.
_is_file, _is_folder = os.path.isfile, os.path.isdir
