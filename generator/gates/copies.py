"""Follows a TileLang kernel's `T.copy` calls on the tensors that it updates in place."""

import ast
from collections.abc import Iterator, Set
from typing import NamedTuple

from generator.gates import python


class Region(NamedTuple):
    buffer: str
    subscript: tuple[object, ...]  # equal for equal subscripts


class Copy(NamedTuple):
    line: int
    source: Region
    target: Region


def misordered(nodes: list[ast.AST], written: Set[str]) -> Iterator[tuple[int, str]]:
    """Each line that breaks a rule, with what to do. `written` are the model's names, which a kernel need not use."""
    for function in nodes:
        if isinstance(function, ast.FunctionDef):
            tensors = {argument.arg for argument in function.args.args}
            for copies in _branches(function.body):
                yield from _check(copies, tensors, written)


def _check(copies: list[Copy], tensors: Set[str], written: Set[str]) -> Iterator[tuple[int, str]]:
    """A workspace is stored before it is loaded, which is how it differs from a tensor that is updated in place."""
    loaded: set[tuple[str, str]] = set()
    updated, stored = set(written), set()
    for line, source, target in copies:
        if source.buffer in tensors and target.buffer not in tensors:
            if source in stored:
                yield line, f"`{source.buffer:.60}` is loaded after it was overwritten. Load it before the store."
            loaded.add((source.buffer, target.buffer))
            updated.add(source.buffer)
        elif target.buffer in tensors and target.buffer in updated:
            if (target.buffer, source.buffer) in loaded:
                yield (
                    line,
                    f"`{target.buffer:.60}` enters and leaves by one UB buffer. Use two.",
                )
            stored.add(target)


def _branches(body: list[ast.stmt]) -> Iterator[list[Copy]]:
    """The copies as written. A branch or a loop is a list of its own, since there a subscript may mean another tile."""
    blocks = [body]
    for block in blocks:
        copies, pending = [], block[::-1]
        while pending:
            match pending.pop():
                case ast.If(body=then, orelse=otherwise):
                    blocks += [then, otherwise]
                case ast.For(body=inner) | ast.While(body=inner):
                    blocks.append(inner)
                case ast.With(body=inner):
                    pending += inner[::-1]
                case ast.Expr(ast.Call(func=func, args=[source, target, *_])) if python.name_of(func) == "copy":
                    copies.append(Copy(func.lineno, _region(source), _region(target)))
        yield copies


def _region(node: ast.expr) -> Region:
    if not isinstance(node, ast.Subscript):
        return Region(python.name_of(node), ())
    index = ((type(part), python.name_of(part), _literal(part)) for part in ast.walk(node.slice))
    return Region(python.name_of(node.value), tuple(index))


def _literal(node: ast.AST) -> object:
    return node.value if isinstance(node, ast.Constant) else None
