"""The cards that probably say the same as another: found by a search for its subject, then compared word for word."""

import math
from contextlib import suppress
from typing import NamedTuple

from knowledge_base import cards, glossary, ranking, tokens
from knowledge_base.cards import Card, Status
from knowledge_base.catalog import Entry
from knowledge_base.errors import CardError
from knowledge_base.library import Library

LIKELY = 0.4
_CANDIDATES = 8
_COMPARED_CHARACTERS = 6000


class Duplicate(NamedTuple):
    id: str
    title: str
    status: Status  # a retired or rejected card is listed too, so that its lesson is not added again
    similarity: float  # from LIKELY to 1


def likely_duplicates(library: Library, card_or_text: Card | str, limit: int = 3) -> list[Duplicate]:
    """Most alike first. A card is no duplicate of itself, or of the card that it amends."""
    card = cards.parse("", card_or_text) if isinstance(card_or_text, str) else card_or_text
    own = _terms(card)
    found = []
    for card_id in _candidates(library, card):
        with suppress(CardError):  # it changed on disk a moment ago
            other = library.bundle.read(card_id)
            found.append(Duplicate(other.id, other.title, other.status, _similarity(own, _terms(other))))
    return sorted((match for match in found if match.similarity >= LIKELY), key=lambda match: -match.similarity)[:limit]


def _candidates(library: Library, card: Card) -> list[str]:
    text = _subject(card) or card.body[:300]
    found = ranking.rank(library.snapshot(), glossary.load(library.bundle), text, _is_comparable, _CANDIDATES)
    return [match.entry.id for match in found.matches if match.entry.id not in (card.id, card.amends)]


def _is_comparable(entry: Entry) -> bool:
    return not (entry.problem or entry.amends or entry.id.startswith(f"{glossary.FOLDER}/"))


def _subject(card: Card) -> str:
    return " ".join([card.title, *card.aliases, card.description])[:400].strip()


def _terms(card: Card) -> tuple[set[str], set[str]]:
    return set(tokens.query_terms(_subject(card))), set(tokens.query_terms(card.body[:_COMPARED_CHARACTERS]))


def _similarity(first: tuple[set[str], set[str]], second: tuple[set[str], set[str]]) -> float:
    """The mean of the subjects' and the bodies' cosines, over the parts that both cards have."""
    parts = [len(a & b) / math.sqrt(len(a) * len(b)) for a, b in zip(first, second, strict=True) if a and b]
    return round(sum(parts) / len(parts), 2) if parts else 0.0
