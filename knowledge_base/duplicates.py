"""The cards that probably say the same as another: found by a search for its subject, then compared word for word."""

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from knowledge_base import cards, frontmatter, glossary, ranking, tokens
from knowledge_base.cards import Card, Status
from knowledge_base.catalog import Entry, Stamp
from knowledge_base.errors import CardError
from knowledge_base.index import Snapshot
from knowledge_base.learning.lessons import AUTHOR
from knowledge_base.library import Library

# Distinct shipped cards on one subject score up to about 0.35, and a short retelling of a card about 0.4.
LIKELY = 0.38
_CANDIDATES = 8
_COMPARED_CHARACTERS = 4000

_Wording = tuple[set[str], set[str]]  # the terms of a card's subject, and those of its body


class Duplicate(NamedTuple):
    id: str
    title: str
    status: Status  # a retired or rejected card is listed too, so that its lesson is not added again
    similarity: float  # from 0 to 1

    @property
    def percent(self) -> int:
        return round(self.similarity * 100)


def likely_duplicates(library: Library, card_or_text: Card | str, limit: int = 3) -> list[Duplicate]:
    """Most alike first. A card is no duplicate of itself, or of the card that it amends."""
    card = cards.parse("", card_or_text) if isinstance(card_or_text, str) else card_or_text
    snapshot, own = library.snapshot(), _wording(card)
    offered = snapshot.by_id.get(_offered(card))
    found = [
        Duplicate(entry.id, entry.title, entry.status, _similarity(own, _wording_of(library, entry.id, entry.stamp)))
        for entry in {*_candidates(library, snapshot, card), *filter(None, [offered])}
    ]
    likely = [other for other in found if other.similarity >= LIKELY or (offered and other.id == offered.id)]
    return sorted(likely, key=lambda other: (-other.similarity, other.id))[:limit]


def _offered(card: Card) -> str:
    """The card that a trace's ingest took this one for, by its quoted error."""
    return str(frontmatter.read(card.text)[0].get("duplicate_of")) if "duplicate_of" in card.text else ""


def _candidates(library: Library, snapshot: Snapshot, card: Card) -> Iterator[Entry]:
    text = _subject(card) or card.body[:300]
    for entry, _ in ranking.rank(snapshot, glossary.load(library.bundle), text, _is_comparable, _CANDIDATES).matches:
        # The cards that runs write share their wording, but there is one for each lesson.
        from_templates = card.generated_by == entry.generated_by == AUTHOR
        if entry.id not in (card.id, card.amends) and entry.replaced_by != (card.id or None) and not from_templates:
            yield entry


def _is_comparable(entry: Entry) -> bool:
    return not (entry.problem or entry.amends or entry.id.startswith(f"{glossary.FOLDER}/"))


def _subject(card: Card) -> str:
    return " ".join([card.title, *card.aliases, card.description])[:400].strip()


@lru_cache(maxsize=500)
def _wording_of(library: Library, card_id: str, stamp: Stamp) -> _Wording:
    try:
        return _wording(library.bundle.read(card_id))
    except CardError:  # it changed on disk a moment ago
        return set(), set()


def _wording(card: Card) -> _Wording:
    return set(tokens.query_terms(_subject(card))), set(tokens.query_terms(card.body[:_COMPARED_CHARACTERS]))


def _similarity(first: _Wording, second: _Wording) -> float:
    """The mean of the subjects' and the bodies' cosines, over the parts that both cards have."""
    parts = [len(a & b) / math.sqrt(len(a) * len(b)) for a, b in zip(first, second, strict=True) if a and b]
    return round(sum(parts) / len(parts), 2) if parts else 0.0
