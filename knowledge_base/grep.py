"""`grep`: the lines that match a regular expression."""

import math
import re
import time
from contextlib import suppress
from operator import attrgetter
from typing import Annotated

import re2
from msgspec import Meta, Struct

from knowledge_base import glossary, ranking
from knowledge_base.cards import Status, Trust
from knowledge_base.filters import IN_USE, Filters, Selection, StatusFilter
from knowledge_base.index import Snapshot
from knowledge_base.library import Library
from knowledge_base.scanning import Hit, Scanner
from knowledge_base.snippets import Span

SECONDS = 2.0
_SECONDS_FOR_LINES = 0.5
_RANKED = 200
_LINES_COUNTED = 20
_LINES_SHOWN = 3
_CHARACTERS_BEFORE, _LINE_LENGTH = 60, 200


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


def grep(library: Library, asked: Pattern) -> Matches:
    pattern = re2.escape(asked.pattern) if asked.literal else asked.pattern
    snapshot, scanner = library.snapshot(), Scanner(pattern, asked.match_case, SECONDS)
    selection = asked.selection(snapshot, asked.status)
    hits, complete = _scan(snapshot, selection, scanner)
    scanner.deadline = time.monotonic() + _SECONDS_FOR_LINES
    hits = _likeliest_first(snapshot, selection, asked.pattern, hits)
    hits[:_RANKED] = sorted(hits[:_RANKED], key=lambda hit: (-_score(scanner, hit), hit.entry.id))
    shown = [_matched(scanner, hit) for hit in hits[asked.offset :][: asked.k]]
    return Matches(len(hits), scanner.searched, complete, shown)


def _scan(snapshot: Snapshot, selection: Selection, scanner: Scanner) -> tuple[list[Hit], bool]:
    hits: list[Hit] = []
    try:
        for segment, live in snapshot.parts:
            hits.extend(scanner.hits(segment, live & segment.column(selection).astype(bool)))
    except TimeoutError:
        return hits, False
    return hits, True


def _likeliest_first(snapshot: Snapshot, selection: Selection, pattern: str, hits: list[Hit]) -> list[Hit]:
    """Counting every matching line of thousands of cards takes seconds, so a search for the words picks whose count."""
    if len(hits) <= _RANKED:
        return hits
    likely = ranking.rank(snapshot, glossary.Glossary([]), re.sub(r"\\.", " ", pattern), selection, _RANKED).matches
    ids = {match.entry.id for match in likely}
    hits = sorted(hits, key=attrgetter("entry.id"))
    return [hit for hit in hits if hit.entry.id in ids] + [hit for hit in hits if hit.entry.id not in ids]


def _first_in_each_line(scanner: Scanner, hit: Hit) -> tuple[bytes, list[Span]]:
    content, spans = bytes(hit.segment.text(hit.place, hit.place)), [hit.span]
    with suppress(TimeoutError):
        while len(spans) < _LINES_COUNTED and (position := content.find(b"\n", spans[-1][1]) + 1):
            if not (span := scanner.find(content, position)):
                break
            spans.append(span)
    return content, spans


def _score(scanner: Scanner, hit: Hit) -> float:
    score = math.log2(1 + len(_first_in_each_line(scanner, hit)[1]))
    with suppress(TimeoutError):
        score += 3 * bool(scanner.find(hit.entry.title[:_LINE_LENGTH].encode()))
    return score * hit.entry.standing


def _matched(scanner: Scanner, hit: Hit) -> Matched:
    entry, (content, spans) = hit.entry, _first_in_each_line(scanner, hit)
    lines = [_line(content, *span) for span in spans[:_LINES_SHOWN]]
    return Matched(entry.id, entry.title[:_LINE_LENGTH], entry.status, entry.trust, len(spans), lines)


def _line(content: bytes, start: int, end: int) -> Line:
    """The stretch of a line around a match."""
    pieces = content[content.rfind(b"\n", 0, start) + 1 : start], content[start:end], content[end : end + 1000]
    before, match, after = (piece.decode(errors="ignore") for piece in pieces)
    before = before.lstrip()[-_CHARACTERS_BEFORE:]
    text = (before + match + after.partition("\n")[0])[:_LINE_LENGTH]
    return Line(content.count(b"\n", 0, start) + 1, text, (len(before), min(len(before + match), len(text))))
