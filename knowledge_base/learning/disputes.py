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
    cited = _citing(library, found.emulated.card, found.emulated.run) if found.emulated.card else None
    is_news = found.real.run == evidence.run_id  # a curator may have settled an older failure
    family = _successor(library, lessons.schedules_id(evidence.target, evidence.family)) if is_news else None
    return [card for card in (cited, family if family and _lists(family, found) else None) if card]


def _lists(card: Card, found: Contradiction) -> bool:
    return any((each.dtype, each.schedule) in found.schedules for each in _record(card).schedules)


def _citing(library: Library, card_id: str, run: str) -> Card | None:
    """The proposal that took a run may have been applied since, and its id given to another."""
    lesson = _successor(library, re.sub(r"-proposal-\d+$", "", card_id))
    if (lesson and _record(lesson).has(run)) or not library.bundle.path(card_id).exists():
        return lesson
    return _successor(library, card_id)


def _record(card: Card) -> Record:
    try:
        return Record.of(card.text)
    except msgspec.ValidationError:
        return Record()


def _successor(library: Library, card_id: str) -> Card | None:
    """The card, or the one that it was merged into. None if it was retired outright."""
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
