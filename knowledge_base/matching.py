"""The cards about one failure. A card earns its place by its `signal` or an `on.` tag, never by sharing words."""

import re
from collections.abc import Iterator

from generator.contract import CardNote, Diagnosis, Failure, Target
from knowledge_base import glossary, ranking
from knowledge_base.cards import Card
from knowledge_base.library import Library
from knowledge_base.preflight import Offered, note_of, read_offered

MAX_CARDS = 3
TAG = "on."
_SHORTLIST = 12
_LONGEST_MESSAGE = 2000
_SHORTEST_SIGNAL = 3  # in words
_WORD = re.compile(r"[a-z_]+|\d{5,}|[\u4e00-\u9fff]")  # a long number is an error code, a short one a size
_ERROR_CLASS = re.compile(r"^\w*(?:error|exception): ", re.IGNORECASE)


def matching(library: Library, failure: Failure, diagnosis: Diagnosis | None, target: Target) -> list[CardNote]:
    """Cards that quote the message come first, then those for what the judge found, the most specific first."""
    entries = sorted(library.snapshot().entries.values(), key=lambda entry: (-entry.standing, entry.id))
    offered = list(filter(Offered(target), entries))
    tagged = [entry.id for tag in tags_of(failure, diagnosis) for entry in offered if tag in entry.tags]
    chosen = list(dict.fromkeys([*_quoting(library, failure.message[:_LONGEST_MESSAGE], target), *tagged]))
    return list(map(note_of, read_offered(library, chosen[:MAX_CARDS])))


def tags_of(failure: Failure, diagnosis: Diagnosis | None) -> list[str]:
    facts: list[str | None] = [clue.check for clue in diagnosis.clues] if diagnosis else []
    facts.append(diagnosis.spread.region if diagnosis and diagnosis.spread else None)
    facts += [failure.finding.hazard if failure.finding else None, failure.kind]
    return [TAG + fact for fact in facts if fact]


def words_of(message: str) -> list[str]:
    """What stays the same when an error comes again at another size, or through another layer."""
    return _WORD.findall(_ERROR_CLASS.sub("", message).lower())


def _quoting(library: Library, message: str, target: Target) -> Iterator[str]:
    found = ranking.rank(library.snapshot(), glossary.load(library.bundle), message, Offered(target), _SHORTLIST)
    said = _WORD.findall(message.lower())
    for card in read_offered(library, [match.entry.id for match in found.matches]):
        if _has_signal(card, said):
            yield card.id


def _has_signal(card: Card, said: list[str]) -> bool:
    """A signal's words must all come in the message, in order. Names and sizes may lie between them."""
    for signal in map(words_of, card.signals):
        rest = iter(said)
        is_telling = len(signal) >= _SHORTEST_SIGNAL or any(map(str.isdigit, signal))
        if is_telling and all(word in rest for word in signal):
            return True
    return False
