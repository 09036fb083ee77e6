"""The passage of a card that best shows why it matched, as plain text and the spans to highlight."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from knowledge_base import tokens

LENGTH = 240
_LEAD = 60
_CHARACTERS_READ = 20_000
_PLACES_PER_WORDING = 8

Span = tuple[int, int]

_MARKUP = re.compile(r"^ *+(?:```.*|#+ .*|[-*>] |[-|: ]{4,}+$)|\]\([^()\s]*\)|\[(?=[^\[\]\n]*\]\()|\*\*|[`|]", re.M)
_START = re.compile(r"(?<![A-Za-z0-9])|(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|(?<=[A-Za-z])(?=\d)")
_NEXT_PART = re.compile(r"(?:[ _.-]|::)?([A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+)")


class _Place(NamedTuple):
    start: int
    end: int
    concept: int


class Pattern:
    """Finds concepts in a text. Each is given as its worth and its wordings."""

    def __init__(self, concepts: Iterable[tuple[float, Iterable[str]]]) -> None:
        self.worths: list[float] = []
        self._wordings: list[tuple[str, str, int]] = []
        for worth, wordings in concepts:
            self._wordings += [(*_opening_and_term(wording), len(self.worths)) for wording in wordings]
            self.worths.append(worth)

    def places(self, text: str) -> list[_Place]:
        """Plain substring searches, which are many times quicker than one regular expression for every wording."""
        lower = text.replace("İ", "I").lower()  # the one letter that grows when it is lowered
        return sorted(
            _Place(start, end, concept)
            for opening, term, concept in self._wordings
            if opening in lower
            for start, end in islice(_spans(text, lower, opening, term), _PLACES_PER_WORDING)
        )


def plain(markdown: str) -> str:
    """Prose and code on one line, without headings or the commonest markup."""
    return " ".join(_MARKUP.sub("", markdown).split())


def highlights(text: str, pattern: Pattern) -> list[Span]:
    spans: list[Span] = []
    for start, end, _ in pattern.places(text):
        if spans and start <= spans[-1][1]:
            start, end = spans[-1][0], max(end, spans.pop()[1])
        spans.append((start, end))
    return spans


def excerpt(text: str, pattern: Pattern) -> str:
    """The earliest stretch of `text` with the most of the query."""
    places = pattern.places(text[:_CHARACTERS_READ]) or pattern.places(text)
    start, most = 0, 0.0
    for index, first in enumerate(places):
        lead = max(first.start - _LEAD, 0)
        seen = set()
        while index < len(places) and places[index].end <= lead + LENGTH:
            seen.add(places[index].concept)
            index += 1
        if (worth := sum(map(pattern.worths.__getitem__, sorted(seen)))) > most:
            start, most = lead if places[index - 1].end > LENGTH else 0, worth
    if start:
        start = text.find(" ", start, start + _LEAD) + 1 or start
    return ("… " if start else "") + shorten(text[start:], LENGTH)


def shorten(text: str, length: int) -> str:
    if len(text) <= length:
        return text
    space = text.rfind(" ", length - 20, length)
    return text[: space if space > 0 else length] + " …"


def _opening_and_term(wording: str) -> tuple[str, str]:
    """How the wording begins in any inflection or spelling, and its term. Chinese has one spelling and needs none."""
    units = tokens.UNIT.findall(wording)
    if not (units and wording.isascii()):
        return wording.lower(), ""
    return tokens.term(tokens.parts(units[0])[0])[:3], tokens.term("".join(units))


def _spans(text: str, lower: str, opening: str, term: str) -> Iterator[Span]:
    start = lower.find(opening)
    while start >= 0:
        end = _end_of(text, start, term) if term else start + len(opening)
        if end:
            yield start, end
        start = lower.find(opening, start + len(opening))


def _end_of(text: str, start: int, term: str) -> int:
    """Where the words or parts of a name that spell `term` from `start` end; 0 if they spell something else."""
    spelled, end = "", start
    if _START.match(text, start):
        while term.startswith(spelled) and (part := _NEXT_PART.match(text, end)):
            spelled, end = spelled + part[1].lower(), part.end()
            if tokens.term(spelled) == term:
                return end
    return 0
