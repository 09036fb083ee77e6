"""A query as the things that it asks about, each with the other ways in which a card may say it."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby, pairwise
from typing import NamedTuple
from unicodedata import normalize

from knowledge_base import logs, tokens
from knowledge_base.glossary import Glossary

_MOST_CONCEPTS = 250
_LONGEST_IDENTIFIER = 5  # in words
_SHORT_CLAUSE = 8  # in words; only there is an identifier likely to be typed with spaces
_BREAK = re.compile(r"[^\w\s.:-]|[.:](?:\s|$)")

# What a piece of the query counts for, where a word or a glossary term counts 1.
_CHINESE_PAIR = 0.8
_PARTS_OF_A_NAME = 0.6
_PHRASE = 0.4
_FRAGMENT = 0.3  # a word inside a glossary term, a lone character or a small number
_ACCIDENT = 0.2  # neighbours that probably do not belong together


class Concept(NamedTuple):
    text: str  # as it was typed
    weight: float
    equivalents: tuple[str, ...] = ()
    supporting: bool = False  # a phrase or a fragment: good to find, but its absence says nothing


def read(text: str, glossary: Glossary) -> list[Concept]:
    """Nothing in the text is an operator. A long text is cut off after its most telling lines."""
    text = normalize("NFKC", text)
    found: dict[tuple[str, ...], Concept] = {}
    for concept in _concepts(text, glossary):
        key = terms_of(concept.text)
        if key not in found or (found[key].supporting and not concept.supporting):
            found[key] = concept
        if len(found) == _MOST_CONCEPTS:
            break
    if found:
        return list(found.values())
    # Filler and noise are all there is, so they must be what is meant.
    return [Concept(unit, 1.0) for unit in dict.fromkeys(tokens.UNIT.findall(text)[:_MOST_CONCEPTS])]


@lru_cache(maxsize=20_000)
def terms_of(phrase: str) -> tuple[str, ...]:
    """The index terms that a card must have, in one passage, to have the phrase."""
    terms: list[str] = []
    for _, run in groupby(tokens.UNIT.findall(phrase), tokens.is_chinese):
        units = list(run)
        terms += map(tokens.term, _pairs(units) or units)
    return tuple(terms)


def _concepts(text: str, glossary: Glossary) -> Iterator[Concept]:
    for line, weight in logs.lines(text):
        for clause in _BREAK.split(tokens.ASKING.sub("|", line)):
            for concept in _clause(tokens.UNIT.findall(clause), glossary):
                yield concept._replace(weight=concept.weight * weight, supporting=concept.supporting or weight < 1)


def _clause(units: list[str], glossary: Glossary) -> Iterator[Concept]:
    stems = tuple(map(tokens.term, units))
    longest = _LONGEST_IDENTIFIER if len(units) <= _SHORT_CLAUSE else 2
    reach = 0  # the units before this belong to a glossary term
    for start, unit in enumerate(units):
        for length, equivalents in glossary.terms_at(stems, start):
            if length > 1 or not (tokens.is_chinese(unit) or tokens.is_filler(unit)):
                yield _known(units[start : start + length], equivalents, inside=start + length <= reach)
                reach = max(reach, start + length)
            elif start >= reach and not tokens.is_filler(unit):
                yield Concept(unit, _FRAGMENT, equivalents, supporting=True)
        if tokens.is_chinese(unit):
            taken = start < reach or any(length > 1 for length, _ in glossary.terms_at(stems, start + 1))
            yield from _characters(units[start : start + 2], taken, alone=len(units) == 1)
        elif not tokens.is_filler(unit):
            yield from _word(unit, start < reach, glossary)
        yield from _phrases(units[start : start + longest])


def _known(units: list[str], equivalents: tuple[str, ...], inside: bool) -> Concept:
    text = ("" if all(map(tokens.is_chinese, units)) else " ").join(units)
    return Concept(text, _FRAGMENT if inside else 1.0, equivalents, supporting=inside)


def _characters(pair: list[str], taken: bool, alone: bool) -> Iterator[Concept]:
    """Any two characters may be a word, but they seldom are if one is filler or belongs to a glossary term."""
    fillers = sum(map(tokens.is_filler, pair))
    if alone and not fillers:
        yield Concept(pair[0], _CHINESE_PAIR)
    elif len(pair) == 2 and tokens.is_chinese(pair[1]) and fillers < 2:
        doubtful = taken or fillers > 0
        yield Concept("".join(pair), _ACCIDENT if doubtful else _CHINESE_PAIR, supporting=doubtful)


def _word(word: str, taken: bool, glossary: Glossary) -> Iterator[Concept]:
    slight = taken or len(word) == 1 or (word.isdigit() and len(word) < 3)
    yield Concept(word, _FRAGMENT if slight else 1.0, supporting=slight)
    parts = tokens.parts(word)
    for part in (*parts, *_pairs(parts)) if len(parts) > 1 else ():
        if len(part) > 1 and not tokens.is_filler(part):
            equivalents = next((found for _, found in glossary.terms_at((tokens.term(part),), 0)), ())
            yield Concept(part, _PARTS_OF_A_NAME / len(parts) ** 0.5, equivalents, supporting=True)


def _phrases(units: list[str]) -> Iterator[Concept]:
    """The words from here on: two as a phrase, more as an identifier that was typed with spaces."""
    for length in range(2, len(units) + 1):
        words = units[:length]
        if any(map(tokens.is_chinese, words)):
            return
        if length > 2:
            yield Concept("".join(words), 1.0, supporting=True)
        elif (fillers := sum(map(tokens.is_filler, words))) < 2:
            yield Concept(" ".join(words), _ACCIDENT if fillers else _PHRASE, supporting=True)


def _pairs(units: list[str]) -> list[str]:
    return [first + second for first, second in pairwise(units)]
