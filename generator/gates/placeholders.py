"""Finds where a design puts off what it should say, in English or Chinese."""

import ast
import re
from collections.abc import Iterator

from generator.gates import python
from generator.gates.document import Document
from generator.gates.listings import Listing

_PUT_OFF = re.compile(
    r"\b(?:TODO|TBD|FIXME)\b|(?i:\b(?:todo|tbd):|\blorem ipsum\b|\byour code here\b|\bomitted for brevity\b"
    r"|\bto be (?:determined|decided|completed|filled in\b(?! by| with))|[<\[](?:fill in|insert |placeholder))"
    r"|待补充|待完善|待填写|待实现|(?<![等对])待定|此处省略|此处略|[(（]略[)）]",
    re.ASCII,
)
_NOTHING_ELSE = re.compile(r"[-*#/ \t]*+(?:\.{3,}+|…++|略|省略|(?i:todo|tbd|placeholder))[-*/;.。 \t]*+")
_LEFT_OUT = re.compile(
    r"(?i)(?://|/\*|#) ?(?:\.{3}|…|省略|其余(?:代码|省略)|omitted|(?:the )?rest of the (?:code|kernel))"
)
_QUOTED_SOURCE = re.compile(r"`[^`=(]*+[=(][^`]*+`|# [\w./-]{1,200}\.py:\d+:.*")  # the model's own line may say TODO


def placeholders(document: Document) -> Iterator[tuple[int, str]]:
    """Each one's line, and its text."""
    for number, line in document.lines:
        if found := _in_line(line):
            yield number, found
    for listing in document.listings:
        for number, line in enumerate(listing.text.split("\n"), listing.line + 1):
            if found := _in_line(line) or ((left_out := _LEFT_OUT.search(line)) and left_out[0]):
                yield number, found
        yield from _stubs(listing)


def _in_line(line: str) -> str | None:
    found = _NOTHING_ELSE.fullmatch(line) or _PUT_OFF.search(_QUOTED_SOURCE.sub("", line))
    return found[0].strip()[:40] if found else None


def _stubs(listing: Listing) -> Iterator[tuple[int, str]]:
    for node in listing.nodes:
        if isinstance(node, ast.Expr | ast.Assign) and _is_ellipsis(node.value):
            yield listing.line + node.lineno, "..."
        elif isinstance(node, ast.FunctionDef | ast.For | ast.While | ast.With) and (stub := _stub(node.body)):
            yield listing.line + node.body[-1].lineno, stub


def _is_ellipsis(node: ast.AST) -> bool:
    return isinstance(node, ast.Constant) and node.value is Ellipsis


def _stub(body: list[ast.stmt]) -> str | None:
    if any(python.acts(each) or isinstance(each, ast.Return) for each in body):
        return None
    return {ast.Pass: "pass", ast.Raise: "raise"}.get(type(body[-1]))
