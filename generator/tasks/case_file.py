"""Reads a case file: JSON Lines, with one `{"inputs": [...]}` for each call of the model."""

import inspect
import json
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import torch

from generator.contract import FailureError
from generator.tasks.captured import Captured
from generator.tasks.errors import bad_task
from generator.tasks.recipes import Recipe, Tape
from generator.tasks.stored import Stored, is_stored, listed, open_stored, spec, suggestion

MAX_CASES = 1000
MAX_FILE_BYTES = 8 * 2**20
SPELLINGS = {"fp16": "float16", "bf16": "bfloat16", "fp32": "float32", "fp64": "float64"}
BLANK = re.compile(r"\s*")

Shape = list[Annotated[int, msgspec.Meta(ge=0)]]
Opener = Callable[[str], Stored]


class Item(msgspec.Struct):
    """One argument. Fields that only other tools read are ignored."""

    type: Literal["tensor", "tensor_list", "attr", "scalar"]
    name: str = ""
    dtype: str | None = None
    shape: Shape | msgspec.UnsetType | None = msgspec.UNSET
    shapes: list[Shape] | None = None
    value: Any = msgspec.UNSET
    range: tuple[int | float, int | float] | None = None
    range_values: Any = None
    dim: int | None = None
    file: str | None = None
    key: str | None = None
    keys: list[str] | None = None


class Line(msgspec.Struct):
    inputs: list[Item]


def read_cases(path: Path, forward: inspect.Signature) -> list[list[Any]]:
    """The positional arguments of each case, with recipes for tensors."""
    cases: list[list[Any]] = []
    opener = cache(partial(_open_beside, path))
    for line, document in _documents(path):
        if len(cases) == MAX_CASES:
            raise bad_task("too_large", f"{path.name} has more than the limit of {MAX_CASES:,} cases.", path.name)
        try:
            cases.append(_arguments(msgspec.convert(document, Line, strict=False).inputs, forward, opener))
        except (ValueError, TypeError, RuntimeError, OverflowError, msgspec.ValidationError) as error:
            raise bad_line(path, line, str(error).splitlines()[0]) from error
    if not cases:
        raise bad_task("bad_case", f"{path.name} holds no cases.", path.name)
    return cases


def _open_beside(path: Path, name: str) -> Stored:
    if Path(name).is_absolute() or ".." in Path(name).parts or not is_stored(Path(name)):
        raise ValueError(f"`file` must name a .safetensors file beside the case file or below it, not {name[:200]!r}")
    return open_stored(path.parent / name)


def bad_line(path: Path, line: int, reason: str) -> FailureError:
    return bad_task("bad_case", f"{path.name}, line {line}: {reason}", f"{path.name}:{line}")


def _documents(path: Path) -> Iterator[tuple[int, Any]]:
    """Each case with the line on which it starts. One may span lines, and an array may hold several."""
    text, position, line = text_of(path), 0, 1
    while (start := BLANK.match(text, position).end()) < len(text):  # type: ignore[union-attr]
        line += text.count("\n", position, start)
        try:
            document, position = json.JSONDecoder().raw_decode(text, start)
        except json.JSONDecodeError as error:
            # A line that was cut short is only noticed on the next one.
            cut_short = text[start:].partition("\n")[0].strip() not in ("{", "[")
            raise bad_line(path, line if cut_short else error.lineno, f"not valid JSON ({error.msg})") from error
        except (RecursionError, ValueError) as error:
            raise bad_line(path, line, f"not usable JSON ({error})") from error
        yield from ((line, case) for case in (document if isinstance(document, list) else [document]))
        line += text.count("\n", start, position)


def text_of(path: Path) -> str:
    if not path.is_file():
        raise bad_task("bad_case", f"The case file {path.name} does not exist.")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise bad_task("too_large", f"{path.name} is over the limit of {MAX_FILE_BYTES >> 20} MiB.", path.name)
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise bad_task("bad_case", f"{path.name} is not UTF-8 text; save it as UTF-8.", path.name) from error


def _arguments(items: list[Item], forward: inspect.Signature, opener: Opener) -> list[Any]:
    """Match items to parameters by name if every name is known, and otherwise by position."""
    tape = Tape()
    values = [_captured(item, opener(item.file)) if item.file else _value(item, tape) for item in items]
    named = {item.name: value for item, value in zip(items, values, strict=True)}
    if len(named) < len(items) or not named.keys() <= forward.parameters.keys():
        for item, parameter in zip(items, forward.bind(*values).arguments, strict=False):
            if item.name != parameter and item.name in forward.parameters:
                raise ValueError(f"the names fit forward{forward} only in part, and {item.name!r} is out of place")
        return values
    for item in items:
        if item.type == "tensor_list" and item.dim is not None and "dim" in forward.parameters:
            named.setdefault("dim", item.dim)
    bound = forward.bind(**named)
    if keyword_only := [name for name in named if forward.parameters[name].kind is inspect.Parameter.KEYWORD_ONLY]:
        raise ValueError(f"forward takes {keyword_only[0]!r} only by keyword, and cases are passed by position")
    bound.apply_defaults()
    return list(bound.args)


def _captured(item: Item, stored: Stored) -> Captured | list[Captured]:
    if item.type == "tensor":
        return _stored_tensor(item, stored, item.key or item.name, item.shape)
    if item.type != "tensor_list" or item.keys is None:
        raise ValueError(f"{item.name!r} has a `file`, so it must be a tensor, or a tensor list with `keys`")
    shapes: Sequence[Shape | None] = item.shapes or [None] * len(item.keys)
    if len(shapes) != len(item.keys):
        raise ValueError(f"{item.name!r} has {len(item.keys)} `keys`, but {len(shapes)} `shapes`")
    return [_stored_tensor(item, stored, key, shape) for key, shape in zip(item.keys, shapes, strict=True)]


def _stored_tensor(item: Item, stored: Stored, key: str, shape: object) -> Captured:
    if (tensor := stored.tensors.get(key)) is None:
        known = stored.tensors
        raise ValueError(f"{stored.name} has no tensor {key!r}, only {listed(known)}.{suggestion(key, known)}")
    if shape not in (None, msgspec.UNSET, list(tensor.shape)) or (
        item.dtype and dtype_named(item.dtype) != tensor.dtype
    ):
        raise ValueError(f"{key!r} in {stored.name} is {spec(tensor)}, which is not what {item.name!r} declares")
    return Captured.of(tensor)


def _value(item: Item, tape: Tape) -> Any:
    if item.key or item.keys:
        raise ValueError(f"{item.name!r} has a key, but no `file`")
    if item.type == "tensor_list":
        if item.shapes is None:
            raise ValueError(f"the tensor list {item.name!r} has no `shapes`")
        return [_tensor(item, shape, tape) for shape in item.shapes]
    if item.type != "tensor":
        return _attribute(item)
    if item.shape is msgspec.UNSET:
        raise ValueError(f"the tensor {item.name!r} has no `shape`; write null for an absent input")
    return None if item.shape is None else _tensor(item, item.shape, tape)


def _attribute(item: Item) -> Any:
    value = item.value
    if value is msgspec.UNSET:
        if item.type != "scalar" or not (bounds := _bounds(item)):
            raise ValueError(f"{item.name!r} has no `value`")
        value = sum(bounds) / 2 if dtype_named(item.dtype).is_floating_point else int(sum(bounds) // 2)
    if value is None:
        return None
    if item.dtype == "dtype":
        return dtype_named(value)
    if item.dtype == "tuple" and isinstance(value, list):
        return tuple(value)
    wanted = {"int": int, "float": float, "bool": bool}.get(item.dtype or "")
    if wanted is None or isinstance(value, list):
        return value
    try:
        return msgspec.convert(value, wanted, strict=False)
    except msgspec.ValidationError as error:
        raise ValueError(f"{item.name!r} is declared {item.dtype}, but its value is {value!r}") from error


def _bounds(item: Item) -> tuple[Any, Any] | None:
    """`range_values` also has forms that name a distribution; only a plain pair is a range."""
    match item.range or item.range_values:
        case [int() | float() as low, int() | float() as high]:
            if low > high:
                raise ValueError(f"the range of {item.name!r} starts at {low}, above its end, {high}")
            return low, high
    return None


def dtype_named(name: object) -> torch.dtype:
    spelling = str(name).strip().lower().removeprefix("torch.")
    dtype = vars(torch).get(SPELLINGS.get(spelling, spelling))
    if not isinstance(dtype, torch.dtype):
        raise ValueError(f"unknown dtype {name!r}")
    return dtype


def _tensor(item: Item, shape: list[int], tape: Tape) -> Recipe:
    dtype, bounds = dtype_named(item.dtype), _bounds(item)
    literal = item.value not in (msgspec.UNSET, None)
    with tape.recording():
        if literal:
            given = torch.tensor(item.value, dtype=dtype)
            tensor = given.reshape(shape) if given.dim() else given.expand(shape)
        elif dtype.is_floating_point or dtype.is_complex:
            tensor = torch.empty(shape, dtype=dtype).uniform_(*bounds) if bounds else torch.randn(shape, dtype=dtype)
        else:
            low, high = bounds or (0, 1 if dtype is torch.bool else 100)
            tensor = torch.randint(int(low), int(high) + 1, shape, dtype=dtype)
    return Recipe(tape, tensor, tuple(shape), any_index=not (bounds or literal))
