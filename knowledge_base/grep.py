"""`grep`: the lines that match a regular expression. RE2 does not backtrack, so no pattern can run away."""

import math
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Annotated, Any, NamedTuple

import re2
from msgspec import Meta, Struct

from knowledge_base import glossary, ranking
from knowledge_base.cards import Status, Trust
from knowledge_base.catalog import Entry
from knowledge_base.errors import CardError, QueryError
from knowledge_base.filters import IN_USE, Filters, StatusFilter
from knowledge_base.library import Library
from knowledge_base.snippets import Span

SECONDS = 2.0
_LIKELY_CARDS = 500
_LINES_COUNTED = 20
_LINES_SHOWN = 3
_CHARACTERS_BEFORE, _LINE_LENGTH = 60, 200
# One call to RE2 costs at worst the pattern's size times the text's, so both are limited and the clock is read between.
_MAX_PROGRAM_SIZE = 5000
_BLOCK_BYTES, _OVERLAP_BYTES = 2**14, 2**12


class Pattern(Filters, frozen=True):
    pattern: Annotated[
        str, Meta(min_length=1, max_length=500, description="An RE2 regular expression, matched within each line.")
    ]
    literal: Annotated[bool, Meta(description="Take the pattern as plain text.")] = False
    match_case: Annotated[bool, Meta(description="Tell capitals from small letters.")] = False
    k: Annotated[int, Meta(ge=1, le=100, description="How many cards to return.")] = 10
    offset: Annotated[int, Meta(ge=0, le=10**9, description="How many cards to skip.")] = 0
    status: StatusFilter = IN_USE


class Line(Struct, frozen=True):
    number: Annotated[int, Meta(description="In the card's file, from 1.")]
    text: str
    highlight: Span


class Matched(Struct, frozen=True):
    id: str
    title: str
    status: Status
    trust: Trust
    count: Annotated[int, Meta(description=f"How many lines match, counted up to {_LINES_COUNTED}.")]
    lines: list[Line]


class Matches(Struct, frozen=True):
    total: Annotated[int, Meta(description="How many of the cards searched have a match.")]
    searched: int
    complete: Annotated[bool, Meta(description="False if time ran out. Filters make the search shorter.")]
    results: list[Matched]


class _Found(NamedTuple):
    score: float
    card: Matched


def grep(library: Library, asked: Pattern) -> Matches:
    expression = _compile(asked)
    candidates = _likeliest_first(library, asked)
    deadline = time.monotonic() + SECONDS
    found, searched = [], 0
    with suppress(TimeoutError):
        for entry in candidates:
            with suppress(CardError):  # it changed on disk a moment ago
                content = library.bundle.read_text(entry.id).encode()
                if spans := list(islice(_first_in_each_line(expression, content, deadline), _LINES_COUNTED)):
                    found.append(_scored(expression, entry, content, spans))
            searched += 1
    found.sort(key=lambda one: (-one.score, one.card.id))
    shown = [one.card for one in found[asked.offset :][: asked.k]]
    return Matches(len(found), searched, searched == len(candidates), shown)


def _compile(asked: Pattern) -> Any:
    options = re2.Options()
    options.case_sensitive = asked.match_case
    options.never_nl = options.never_capture = True
    options.log_errors = False
    source = re2.escape(asked.pattern) if asked.literal else asked.pattern
    try:
        re2.compile(source.encode(), options)  # alone first, so that an error quotes only what was typed
        expression = re2.compile(f"(?m){source}".encode(), options)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace")
        raise QueryError(f"`pattern` is not an RE2 expression: {cause}. For plain text, set `literal`.") from None
    if expression.programsize > _MAX_PROGRAM_SIZE:
        raise QueryError("`pattern` is too large once its repetitions are written out. Use smaller counts.")
    return expression


def _likeliest_first(library: Library, asked: Pattern) -> list[Entry]:
    """Cards that have the pattern's words come first, so that a search cut short has still read the best ones."""
    snapshot = library.snapshot()
    selection = asked.selection(snapshot, asked.status)
    words = re.sub(r"\\.", " ", asked.pattern)
    likely = ranking.rank(snapshot, glossary.Glossary([]), words, selection, _LIKELY_CARDS).matches
    admitted = (snapshot.column(selection) & snapshot.live).nonzero()[0].tolist()
    entries = [*(match.entry for match in likely), *map(snapshot.entries.__getitem__, admitted)]
    return list({entry.id: entry for entry in entries}.values())


def _first_in_each_line(expression: Any, content: bytes, deadline: float) -> Iterator[Span]:
    position = 0
    while position < len(content):
        if time.monotonic() > deadline:
            raise TimeoutError
        end = min(position + _BLOCK_BYTES, len(content))
        if match := expression.search(content, position, end):
            yield match.span()
            position = content.find(b"\n", match.end()) + 1 or len(content)
        else:
            position = end if end == len(content) else end - _OVERLAP_BYTES


def _scored(expression: Any, entry: Entry, content: bytes, spans: list[Span]) -> _Found:
    is_in_title = bool(expression.search(entry.title[:_LINE_LENGTH].encode()))
    score = (3 * is_in_title + math.log2(1 + len(spans))) * entry.standing
    lines = [_line(content, *span) for span in spans[:_LINES_SHOWN]]
    return _Found(score, Matched(entry.id, entry.title[:_LINE_LENGTH], entry.status, entry.trust, len(spans), lines))


def _line(content: bytes, start: int, end: int) -> Line:
    """The stretch of a line around a match."""
    pieces = content[content.rfind(b"\n", 0, start) + 1 : start], content[start:end], content[end : end + 1000]
    before, match, after = (piece.decode(errors="ignore") for piece in pieces)
    before = before.lstrip()[-_CHARACTERS_BEFORE:]
    text = (before + match + after.partition("\n")[0])[:_LINE_LENGTH]
    return Line(content.count(b"\n", 0, start) + 1, text, (len(before), min(len(before + match), len(text))))
