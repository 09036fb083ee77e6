"""The one way to write a card: with an actor and a reason, keeping the version that it replaces.

Call the writers inside `library.writing()`. An actor is spelled as in OKF: `human:NAME` or `process:NAME`.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from knowledge_base import listings
from knowledge_base.bundle import write_atomically
from knowledge_base.errors import CardError
from knowledge_base.journal import ABSENT, Journal, stored, version_of
from knowledge_base.library import Library

_MAX_LOG_LINES = 20


class ConflictError(CardError):
    """The card is no longer the version that the caller saw."""


class Change(NamedTuple):
    card_id: str
    text: str | bytes | None  # None deletes the card
    reason: str


def write(library: Library, card_id: str, text: str | bytes | None, actor: str, reason: str) -> None:
    write_all(library, [Change(card_id, text, reason)], actor)


def write_all(library: Library, changes: Sequence[Change], actor: str) -> None:
    """Write a batch durably, and add it to log.md. A change that changes nothing leaves no trace."""
    bundle, journal = library.bundle, Journal(library.folder)
    before = {change.card_id: stored(bundle, change.card_id) for change in changes}
    after = {change.card_id: _encoded(change.text) for change in changes}
    reasons = {card_id: reason for card_id, _, reason in changes if after[card_id] != before[card_id]}
    if not reasons:
        return
    # In this order, a crash loses no text: a file that was written but not recorded is noticed as an edit on disk.
    journal.notice(bundle, reasons)
    for card_id in reasons:
        if (content := after[card_id]) is None:
            bundle.path(card_id).unlink()
        else:
            write_atomically(bundle.path(card_id), content)
    journal.add(((card_id, after[card_id], reason) for card_id, reason in reasons.items()), actor)
    lines = [_log_line(card_id, before[card_id], after[card_id], reason) for card_id, reason in reasons.items()]
    if len(lines) > _MAX_LOG_LINES:
        lines[_MAX_LOG_LINES:] = [f"**Update**: {len(lines) - _MAX_LOG_LINES:,} more cards in the same batch."]
    listings.log(bundle.root, lines)


def version(library: Library, card_id: str) -> str:
    """A digest of the card's exact bytes, or ABSENT."""
    return version_of(stored(library.bundle, card_id))


def expect(library: Library, card_id: str, seen: str) -> None:
    """Refuse to go on unless the card is still the version `seen`."""
    if (current := version(library, card_id)) != seen:
        what = "was deleted" if current == ABSENT else "already exists" if seen == ABSENT else "has changed"
        raise ConflictError(f"{card_id} {what}." if seen == ABSENT else f"{card_id} {what} since you opened it.")


def had_before(library: Library, texts: Mapping[str, str]) -> set[str]:
    """The ids whose card has, or once had, exactly this text. Writing it again would undo what was decided since."""
    return Journal(library.folder).known((card_id, version_of(text.encode())) for card_id, text in texts.items())


def _encoded(text: str | bytes | None) -> bytes | None:
    return text.encode() if isinstance(text, str) else text


def _log_line(card_id: str, before: bytes | None, after: bytes | None, reason: str) -> str:
    verb = "Deletion" if after is None else "Creation" if before is None else "Update"
    plain = " ".join(reason.split()).rstrip(".").replace("<", r"\<").replace("[", r"\[")
    return f"**{verb}**: {listings.link(card_id, f'/{card_id}.md')}. {plain}."
