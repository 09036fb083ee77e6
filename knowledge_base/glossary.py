"""The glossary: groups of terms that mean the same, kept as cards so that curators edit them like any other."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from unicodedata import normalize

from django.utils import translation
from django.utils.translation import gettext as _

from knowledge_base import tokens
from knowledge_base.bundle import Bundle
from knowledge_base.cards import Card
from knowledge_base.errors import CardError

FOLDER = "search_glossary"
_MOST_UNITS = 10

Group = tuple[str, ...]
Key = tuple[str, ...]  # a term's stems and Chinese characters, in order

_BULLET = re.compile(r"\s*[-*+](?:\s+|(?=\w))(.*)")
_COMMA = re.compile("[,;、]")


class Glossary:
    def __init__(self, groups: Iterable[Group]) -> None:
        # Stemming every term would slow each command-line search, so a shelf is read when a query first needs it.
        self._shelves: dict[str, list[tuple[str, Group]]] = defaultdict(list)
        self._read: dict[str, dict[Key, Group]] = {}
        for group in groups:
            for term in group:
                self._shelves[_shelf_of(term)].append((term, group))

    def terms_at(self, units: Key, start: int) -> Iterator[tuple[int, Group]]:
        """For each term that begins at `start`, longest first: its length in units, and those that mean the same."""
        if start < len(units) and (name := units[start][:2]) in self._shelves:
            shelf = self._shelf(name)
            for length in range(min(len(units) - start, _MOST_UNITS), 0, -1):
                if equivalents := shelf.get(units[start : start + length]):
                    yield length, equivalents

    def _shelf(self, name: str) -> dict[Key, Group]:
        if name not in self._read:
            shelf: dict[Key, Group] = defaultdict(tuple)
            for term, group in self._shelves[name]:
                units = tokens.UNIT.findall(term)
                for spelling in {tuple(units), ("".join(units),)}:  # ping-pong is also pingpong
                    shelf[tuple(map(tokens.term, spelling))] += group
            self._read[name] = dict(shelf)
        return self._read[name]


def load(bundle: Bundle) -> Glossary:
    """The glossary as it is on disk now. Only stable cards count, so a draft cannot change anyone's searches."""
    stamps = []
    for path in sorted((bundle.root / FOLDER).glob("*.md")):
        with suppress(OSError):  # an editor or git is at work
            status = path.stat()
            stamps.append((path.stem, status.st_ctime_ns, status.st_size))
    return _load(bundle.root, tuple(stamps))


def is_glossary(card: Card) -> bool:
    return card.id.rpartition("/")[0] == FOLDER


def problems(card: Card) -> list[str]:
    """The lines of a glossary card that are left out, each with the cause."""
    lines = bullets(card) if is_glossary(card) else ()
    return [
        _("line %(number)s: %(fault)s") % {"number": number, "fault": fault}
        for number, group in lines
        if (fault := _fault(group))
    ]


@lru_cache(maxsize=1)
def _load(root: Path, stamps: tuple[tuple[str, int, int], ...]) -> Glossary:
    bundle = Bundle(root)
    groups: list[Group] = []
    for name, *_stamp in stamps:
        with suppress(CardError):  # the index names a file that is not a readable card
            groups += _groups(bundle.read(f"{FOLDER}/{name}"))
    return Glossary(groups)


def _groups(card: Card) -> Iterator[Group]:
    for number, group in bullets(card) if card.status == "stable" else ():
        if _fault(group):
            with translation.override("en"):  # as the rest of the server's output is
                logging.getLogger(__name__).warning("%s.md, line %d is left out: %s", card.id, number, _fault(group))
        else:
            yield group


def bullets(card: Card) -> Iterator[tuple[int, Group]]:
    """Each bullet's line number in the file, and its terms."""
    first = card.text.count("\n") - card.body.count("\n") + 1
    for number, line in enumerate(card.body.split("\n"), first):
        if bullet := _BULLET.match(normalize("NFKC", line)):
            terms = map(str.strip, _COMMA.split(bullet[1]))
            yield number, tuple(filter(tokens.UNIT.search, terms))


def _fault(group: Group) -> str:
    if len(group) < 2:
        return _("give two or more terms, with commas between them")
    if any(len(term) > _MOST_UNITS and len(tokens.UNIT.findall(term)) > _MOST_UNITS for term in group):
        return _("a term has more than %s words or Chinese characters") % _MOST_UNITS
    return ""


def _shelf_of(term: str) -> str:
    """The start of the term's first word, which stemming leaves alone."""
    return tokens.UNIT.findall(term)[0].replace("_", "").casefold()[:2]
