"""Reads the rows of a cann-bench cases.yaml or cases.csv."""

import csv
import io
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import msgspec
import yaml

from generator.tasks.case_file import MAX_CASES, MAX_FILE_BYTES, bad_line, text_of
from generator.tasks.errors import bad_task
from generator.yaml_files import YamlError, compose, items_of

SUFFIXES = (".yaml", ".yml", ".csv")
JSON_COLUMNS = ("input_shape", "dtype", "attrs", "value_range")


class Row(msgspec.Struct):
    case_id: Annotated[int, msgspec.Meta(ge=1)]
    input_shape: list[Any]
    dtype: list[Any] | str
    attrs: dict[str, Any] | None = None
    value_range: Any = None


def is_table(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def read_rows(path: Path) -> list[tuple[int, Row]]:
    """Each with the line on which it starts, in the order of their ids."""
    rows: dict[int, tuple[int, Row]] = {}
    for line, document in (_csv if path.suffix.lower() == ".csv" else _yaml)(path):
        if len(rows) == MAX_CASES:
            raise bad_task("too_large", f"{path.name} has more than the limit of {MAX_CASES:,} cases.", path.name)
        try:
            row = msgspec.convert(document, Row, strict=False)
        except msgspec.ValidationError as error:
            raise bad_line(path, line, str(error)) from error
        if row.case_id in rows:
            raise bad_line(path, line, f"the case_id {row.case_id} is also on line {rows[row.case_id][0]}")
        rows[row.case_id] = line, row
    if not rows:
        raise bad_task("bad_case", f"{path.name} holds no cases.", path.name)
    return [rows[number] for number in sorted(rows)]


def _yaml(path: Path) -> Iterator[tuple[int, Any]]:
    try:
        nodes = items_of(compose(path, MAX_FILE_BYTES, yaml.CSafeLoader), "cases")
    except YamlError as error:
        raise bad_task("bad_case", f"{path.name}{error.line}: {error}", path.name + error.line) from error
    for node in nodes:
        try:
            yield node.start_mark.line + 1, yaml.constructor.SafeConstructor().construct_document(node)
        except (yaml.YAMLError, ValueError) as error:
            raise bad_line(path, node.start_mark.line + 1, str(getattr(error, "problem", error))) from error


def _csv(path: Path) -> Iterator[tuple[int, Any]]:
    text = text_of(path)
    delimiter = max(",;\t", key=text.lstrip().partition("\n")[0].count)  # as a spreadsheet's locale has it
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        filled = ([cell.strip() for cell in cells] for cells in reader if any(map(str.strip, cells)))
        header = [name.lower() for name in next(filled, [])]
        if header and (missing := [name for name in ("case_id", *JSON_COLUMNS) if header.count(name) != 1]):
            raise ValueError(f"the first line must be a header that names `{missing[0]}` once")
        for cells in filled:
            if len(cells) <= max(map(header.index, JSON_COLUMNS)):
                raise ValueError(f"it has {len(cells)} cells, and the header has {len(header)}")
            row = dict(zip(header, cells, strict=False))
            yield reader.line_num, row | {name: _cell(name, row[name]) for name in JSON_COLUMNS}
    except (csv.Error, ValueError) as error:
        raise bad_line(path, reader.line_num, str(error)) from error


def _cell(name: str, text: str) -> Any:
    try:
        return json.loads(text or "null")
    except (ValueError, RecursionError) as error:
        raise ValueError(f"`{name}` is not valid JSON ({getattr(error, 'msg', error)})") from error
