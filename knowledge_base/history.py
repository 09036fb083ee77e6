"""The one way to write a card: with an actor and a reason, keeping the version that it replaces.

Call the writers inside `library.writing()`. An actor is spelled as in OKF: `human:NAME` or `process:NAME`.
"""

from collections.abc import Sequence
from typing import NamedTuple

from django.utils.translation import gettext as _

from knowledge_base import listings
from knowledge_base.errors import CardError, NoSuchCardError
from knowledge_base.journal import ABSENT, Journal, stored, version_of
from knowledge_base.library import Library

_NAMED_IN_LOG = 5


class ConflictError(CardError):
    """The card is no longer the version that the caller saw."""


class Change(NamedTuple):
    card_id: str
    text: str | None  # None deletes the card
    reason: str

    @property
    def content(self) -> bytes | None:
        return None if self.text is None else self.text.encode()


def write(library: Library, card_id: str, text: str | None, actor: str, reason: str) -> None:
    write_all(library, [Change(card_id, text, reason)], actor)


def write_all(library: Library, changes: Sequence[Change], actor: str) -> None:
    """Write a batch durably, under one line of log.md. A change that changes nothing leaves no trace."""
    bundle, journal = library.bundle, Journal(library.folder)
    before = {change.card_id: stored(bundle, change.card_id) for change in changes}
    real = [change for change in changes if change.content != before[change.card_id]]
    if not real:
        return
    # In this order, a crash loses no text: a file that was written but not recorded is noticed as an edit on disk.
    journal.keep((change.card_id, before[change.card_id]) for change in real)
    line = _log_line(real, before)
    if texts := {card_id: text for card_id, text, _ in real if text is not None}:
        bundle.write_many(texts, log=line)
    else:
        listings.log(bundle.root, [line])
    for card_id in {change.card_id for change in real} - texts.keys():
        bundle.delete(card_id)
    journal.add(((change.card_id, change.content, change.reason) for change in real), actor)


def version(library: Library, card_id: str) -> str:
    """A digest of the card's exact bytes, or ABSENT."""
    try:
        return version_of(stored(library.bundle, card_id))
    except (NoSuchCardError, OSError):  # no file can have this id, or none that could be replaced
        return ABSENT


def expect(library: Library, card_id: str, seen: str) -> None:
    """Refuse to go on unless the card is still the version `seen`."""
    current = version(library, card_id)
    if current != seen and seen == ABSENT:
        raise ConflictError(_("There is already a card %s.") % card_id)
    if current != seen and current == ABSENT:
        raise ConflictError(_("%s was deleted after you opened it.") % card_id)
    if current != seen:
        raise ConflictError(_("%s was changed after you opened it.") % card_id)


def _log_line(changes: list[Change], before: dict[str, bytes | None]) -> str:
    verbs = {
        "Deletion" if text is None else "Update" if before[card_id] else "Creation" for card_id, text, _ in changes
    }
    named = ", ".join(listings.link(card_id, f"/{card_id}.md") for card_id, *_ in changes[:_NAMED_IN_LOG])
    others = f" and {len(changes) - _NAMED_IN_LOG:,} more" if len(changes) > _NAMED_IN_LOG else ""
    reason = changes[0].reason.rstrip(".").replace("<", r"\<").replace("[", r"\[")
    return f"**{verbs.pop() if len(verbs) == 1 else 'Update'}**: {named}{others}. {reason}."
