"""What to search for, given a task in words, a model's source or a log. The source is parsed and never run."""

import ast
import re
import textwrap
import warnings
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from knowledge_base import logs

Kind = Literal["task", "model", "log"]

_MOST_CLUES = 8
_LINES_READ = 2000
_LINE_LENGTH = 600
_QUERY_LENGTH = 2000
_LONGEST_SOURCE = 100_000

_ERROR = re.compile(
    r"error|exception|fatal|fail|abort|assert|\bfault|segfault|mismatch|undefined|invalid|timed? ?out"
    r"|cannot|unsupported|overflow|out of |错误|失败|异常|报错|超时|越界|溢出"
)
# "Build failed" fits some card in any bundle. A line is asked about alone if it is longer, or has a code or a name.
_SPECIFIC = re.compile(r"(?:\w+\W+){3}\w|\d{5}|[a-z][A-Z_]|[^\x00-\x7f]{8}")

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
    lines = text.removeprefix("\ufeff").splitlines()
    text = "\n".join(lines).strip("\n")
    if tree := _model(text):
        operators = _distinct(name for name in _called(tree) if name not in _PLUMBING)
        return Clues("model", _whole_and_parts(_summaries(tree) + operators) or [text[:_QUERY_LENGTH]])
    if "\n" in text and (errors := _error_lines(lines)):
        # A short text may be a person's question around an error, and the question counts too.
        whole = text if len(text) <= _QUERY_LENGTH else "\n".join(_ends(errors, _MOST_CLUES))
        return Clues("log", _whole_and_parts(list(filter(_SPECIFIC.search, errors)), whole))
    return Clues("task", _distinct([text.strip()[:_QUERY_LENGTH]]))


def _whole_and_parts(parts: list[str], whole: str = "") -> list[str]:
    parts = _ends(parts, _MOST_CLUES)
    return _distinct([(whole or "\n".join(parts))[:_QUERY_LENGTH], *parts])


def _ends(parts: list[str], count: int) -> list[str]:
    """Of too many parts, the first and the last: a compiler gives the cause first, and Python gives it last."""
    return parts if len(parts) <= count else parts[: count // 2] + parts[-count // 2 :]


def _error_lines(lines: list[str]) -> list[str]:
    suspects = [line[:_LINE_LENGTH] for line in lines if _ERROR.search(line[:_LINE_LENGTH].lower())]
    cleaned = logs.lines("\n".join(_ends(_distinct(suspects), _LINES_READ)))
    errors = [line for line, weight in cleaned if weight == 1 and _ERROR.search(line.lower())]
    # Each core repeats a fault with its own small numbers. Long numbers are error codes, and are kept apart.
    return _distinct({re.sub(r"\b\d{1,4}\b", "", line): line for line in errors}.values())


def _model(source: str) -> ast.Module | None:
    """A model file's code, without the functions that make its inputs."""
    if len(source) > _LONGEST_SOURCE or "def forward" not in source:
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(textwrap.dedent(re.sub(r"(?m)^```.*", "", source)))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    tree.body = [part for part in tree.body if not getattr(part, "name", "").startswith("get_")]
    return tree


def _summaries(tree: ast.Module) -> list[str]:
    """The first line of each class's docstring, which often names what its arithmetic adds up to."""
    classes = [part for part in tree.body if isinstance(part, ast.ClassDef)]
    return _distinct((ast.get_docstring(part) or "").partition("\n")[0][:_LINE_LENGTH] for part in classes)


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
