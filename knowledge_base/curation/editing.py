"""Creating, editing and reverting cards. Whatever a curator writes passes `checked` first."""

import re
from collections.abc import Iterator

from django.utils.translation import gettext as _

from knowledge_base import cards, glossary, history
from knowledge_base.bundle import MAX_CARD_BYTES, Bundle
from knowledge_base.cards import Card
from knowledge_base.curation import claims
from knowledge_base.errors import BrokenCardError, CardError
from knowledge_base.journal import ABSENT, Journal, stored
from knowledge_base.library import Library

_LONGEST_ID = 500
_CONFLICT_MARKER = re.compile(r"^<{7} .*\n(?s:.*?)^={7}\n(?s:.*?)^>{7} ", re.MULTILINE)


class RefusedError(CardError):
    """What the curator asked for cannot be done, and nothing was written."""


def opened(library: Library, card_id: str) -> tuple[str, str]:
    """The text and version of a file, even a broken one, so that it can be put right."""
    version = history.version(library, card_id)  # first, so that a change in between makes a save fail
    return "" if version == ABSENT else text_of(stored(library.bundle, card_id)), version


def text_of(content: bytes | None) -> str:
    return with_unix_lines((content or b"").decode("utf-8-sig", errors="replace"))


def with_unix_lines(text: str) -> str:
    return re.sub(r"\r\n?", "\n", text)


def save(library: Library, card_id: str, text: str, seen: str, actor: str, reason: str = "") -> None:
    """Write the text, if the card is still the version `seen`: ABSENT for a new card."""
    reason = reason or ("Created" if seen == ABSENT else "Edited")
    _write(library, card_id, claims.without_outdated(library, card_id, text), seen, actor, reason)


def revert(library: Library, card_id: str, version: str, seen: str, actor: str) -> None:
    """Bring back the exact bytes of an earlier version, as a new revision."""
    content = Journal(library.folder).content(card_id, version)
    if content is None:
        raise RefusedError(_("%s has had no such version.") % card_id)
    try:
        _write(library, card_id, content.decode(), seen, actor, f"Reverted to version {version[:8]}")
    except UnicodeDecodeError:
        raise RefusedError(_("That version is not UTF-8, so it could not be read as a card.")) from None


def checked(bundle: Bundle, card_id: str, text: str) -> Card:
    """The card that the text would be. Raises CardError, with the cause, if it must not be saved."""
    if len(text.encode()) > MAX_CARD_BYTES:
        raise RefusedError(_("A card holds at most %s MiB.") % (MAX_CARD_BYTES >> 20))
    if not text.strip():
        raise RefusedError(_("The text is empty. To take a card out of use, retire it."))
    if marker := _CONFLICT_MARKER.search(text):
        line = text.count("\n", 0, marker.start()) + 1
        raise RefusedError(
            _("Line %s starts a conflict. Keep the text that you want, and remove the three markers.") % line
        )
    try:
        card = cards.parse(card_id, with_unix_lines(text.removeprefix("\ufeff")))
    except BrokenCardError as error:
        raise RefusedError(_("This cannot be read as a card: %s.") % error) from None
    if faults := glossary.problems(card):
        raise RefusedError(_("The glossary cannot use %s.") % faults[0])
    if card_id in (chain := list(_replacements(bundle, card))):
        raise RefusedError(_("The replacements would go round in a circle: %s.") % " → ".join([card_id, *chain]))
    return card


def _write(library: Library, card_id: str, text: str, seen: str, actor: str, reason: str) -> None:
    with library.writing() as bundle:
        _check_place(bundle, card_id)
        history.expect(library, card_id, seen)
        checked(bundle, card_id, text)
        history.write(library, card_id, text, actor, reason)


def _check_place(bundle: Bundle, card_id: str) -> None:
    if len(card_id) > _LONGEST_ID:
        raise RefusedError(_("An id holds at most %s characters.") % _LONGEST_ID)
    path = bundle.path(card_id)
    if path.is_dir() or any(folder.is_file() for folder in path.parents):
        raise RefusedError(_("A file or folder is in the way of %s.md. Choose another id.") % card_id)


def _replacements(bundle: Bundle, card: Card) -> Iterator[str]:
    visited = {card.id}
    while successor := card.replaced_by:
        yield successor
        if successor in visited:
            return
        visited.add(successor)
        try:
            card = bundle.read(successor)
        except CardError:  # lint reports a replacement that is missing
            return
