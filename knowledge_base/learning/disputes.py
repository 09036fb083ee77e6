"""Flags the cards that rest on an emulated result which a device has contradicted. A curator's approval clears it."""

import re
from contextlib import suppress

import msgspec

from generator.contract import Evidence
from knowledge_base import history, proposals
from knowledge_base.cards import Card
from knowledge_base.errors import CardError
from knowledge_base.learning import lessons
from knowledge_base.learning.contradictions import Contradiction, Ledger
from knowledge_base.learning.record import Record
from knowledge_base.library import Library

MAX_DISPUTES = 5
MAX_MERGES = 10


def settle(library: Library, evidence: Evidence, card_id: str) -> list[str]:
    """Note the results of a run that went on `card_id`, and return the cards that are flagged because of them."""
    if not evidence.observations:
        return []
    ledger, reasons = Ledger(library, evidence, card_id), dict[str, dict[str, str]]()
    for found in ledger.contradictions():
        for card in _resting_on(library, found, evidence):
            reasons.setdefault(card.id, {}).setdefault(found.kind, found.sentence())
    for flagged, sentences in reasons.items():
        _flag(library, library.bundle.read(flagged), list(sentences.values()))
    ledger.save()
    return list(reasons)


def _resting_on(library: Library, found: Contradiction, evidence: Evidence) -> list[Card]:
    """The card that has the emulated run as evidence, and the one that recommends the failed kernel's schedule."""
    cited = _successor(library, found.emulated.card) if found.emulated.card else None
    family = _successor(library, lessons.schedules_id(evidence.target, evidence.family))
    return [card for card in (cited, family if family and _lists(family, found) else None) if card]


def _lists(card: Card, found: Contradiction) -> bool:
    with suppress(msgspec.ValidationError):
        return any((each.dtype, each.schedule) in found.schedules for each in Record.of(card.text).schedules)
    return False


def _successor(library: Library, card_id: str) -> Card | None:
    """Where a card's text is now: a proposal may have been applied since, and a card merged into another."""
    if not library.bundle.path(card_id).exists():
        card_id = re.sub(r"-proposal-\d+$", "", card_id)
    with suppress(CardError):
        for _ in range(MAX_MERGES):
            card = library.bundle.read(card_id)
            if card.status != "deprecated":
                return card
            card_id = card.replaced_by
    return None


def _flag(library: Library, card: Card, sentences: list[str]) -> None:
    disputes = list(dict.fromkeys([*card.disputes, *sentences]))[-MAX_DISPUTES:]
    text = proposals.edited(card.text, {"disputed": disputes})
    history.write(library, card.id, text, lessons.AUTHOR, f"Disputed: {sentences[0]}")
