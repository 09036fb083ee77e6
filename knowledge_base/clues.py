"""What to search for, given a task in words, a model's source or a log. The source is parsed and never run."""

import ast
import re
import textwrap
import warnings
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

Kind = Literal["task", "model", "log"]

_MOST_CLUES = 8
_LINE_LENGTH = 400
_QUERY_LENGTH = 2000
_LONGEST_SOURCE = 100_000

_COLOUR = re.compile(r"\x1b\[[\d;]{0,20}[A-Za-z]")
_ERROR = re.compile(
    r"error|exception|fatal|fail|abort|assert|\bfault|segfault|mismatch|undefined|invalid|timed? ?out"
    r"|cannot|unsupported|overflow|out of |错误|失败|异常|报错|超时|越界|溢出"
)
_ROUTINE = re.compile(r"(?i)\[(?:info|debug|warn|warning)\]|\b(?:warning|note):|^\s*(?:raise |File \"|g?make\b)")
# What differs each time that one error happens: times, folders, places in a file, addresses, processes.
_INCIDENTAL = re.compile(
    r"\d{4}-\d\d-\d\d[-T ]?|\d\d:\d\d:\d\d[\d.,]*|(?<![\w/.-])(?:[\w.-]*/){2,}[\w.-]*|[\w.]+\.\w+:\d+(?::\d+)?"
    r"|\b0x[0-9a-f]{9,}|\(\d+,[\w.]+\)|\b[PT]ID:? ?\d+|\[(?:ERROR|FATAL)\]"
)
_CLAUSE_END = re.compile(r"[;\n，。；]|[,.] ")

# Calls that nearly every model makes, whatever it computes.
_PLUMBING = frozenset(
    re.findall(
        r"\w+",
        """super __init__ Parameter ModuleList Sequential register_buffer ones zeros empty rand randn tensor to type
        float half size dim numel len range int list tuple isinstance print append contiguous forward no_grad""",
    )
)


class Clues(NamedTuple):
    kind: Kind
    queries: list[str]  # the whole first, then its parts, each of which may have a card of its own


def clues_in(text: str) -> Clues:
    text = "\n".join(_COLOUR.sub("", text).removeprefix("\ufeff").splitlines())
    if operators := _operators(text):
        return Clues("model", _whole_and_parts(operators))
    lines = [line for line in text.splitlines() if line.strip()]
    if len(lines) > 1 and (errors := _error_lines(lines)):
        # A few lines may be a person's question around an error, and the question counts too.
        return Clues("log", _whole_and_parts(errors, whole=" ".join(map(_signature, lines)) if len(lines) < 6 else ""))
    clauses = [clause for clause in _CLAUSE_END.split(text[:_QUERY_LENGTH]) if len(clause.encode()) >= 12]
    return Clues("task", _whole_and_parts(clauses, whole=text.strip()))


def _whole_and_parts(parts: list[str], whole: str = "") -> list[str]:
    """Of many parts, the first and the last: a compiler gives the cause first, and Python gives it last."""
    if len(parts) > _MOST_CLUES:
        parts = parts[: _MOST_CLUES // 2] + parts[-_MOST_CLUES // 2 :]
    return _distinct([(whole or " ".join(parts))[:_QUERY_LENGTH], *parts])


def _error_lines(lines: list[str]) -> list[str]:
    starts = _distinct(line[:_LINE_LENGTH] for line in lines)
    errors = [line for line in starts if _ERROR.search(line.lower()) and not _ROUTINE.search(line)]
    # Each core repeats a fault with its own small numbers. Long numbers are error codes, and are kept apart.
    signatures = {re.sub(r"\b\d{1,4}\b", "", signature): signature for signature in map(_signature, errors)}
    return _distinct(signatures.values())


def _signature(line: str) -> str:
    return " ".join(_INCIDENTAL.sub(" ", line[:_LINE_LENGTH]).split())


def _operators(source: str) -> list[str]:
    """What the classes in a model file call, or nothing if the text is not such a file."""
    if len(source) > _LONGEST_SOURCE or "def forward" not in source:
        return []
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(textwrap.dedent(re.sub(r"(?m)^```.*", "", source)))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []
    parts = [part for part in tree.body if not getattr(part, "name", "").startswith("get_")]  # those make the inputs
    return _distinct(name for part in parts for name in _called(part) if name not in _PLUMBING)


def _called(tree: ast.AST) -> Iterator[str]:
    for node in ast.walk(tree):
        match node:
            case ast.Call(func=ast.Attribute(value=ast.Name(id="self"))):
                pass  # a layer, which is named where it is made
            case ast.Call(func=ast.Attribute(attr=name) | ast.Name(id=name)):
                yield name
            case ast.BinOp(op=ast.MatMult()):
                yield "matmul"
            case ast.Return(value=ast.BinOp(op=ast.Add() | ast.Sub() | ast.Mult() | ast.Div())):
                yield "elementwise"


def _distinct(texts: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, map(str.strip, texts))))
