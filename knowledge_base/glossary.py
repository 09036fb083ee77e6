"""The glossary: groups of terms that mean the same, kept as cards so that curators edit them like any other."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from unicodedata import normalize

from knowledge_base import tokens
from knowledge_base.bundle import Bundle
from knowledge_base.cards import Card
from knowledge_base.errors import CardError

FOLDER = "search_glossary"
LONGEST_TERM = 60

Group = tuple[str, ...]
Key = tuple[str, ...]  # a term's stems and Chinese characters, in order

_BULLET = re.compile(r"\s*[-*+](?:\s+|(?=\w))(.*)")
_COMMA = re.compile("[,;、]")
_WORD = re.compile(r"[^\W_]")


class Glossary:
    def __init__(self, groups: Iterable[Group]) -> None:
        # Stemming every term would slow each command-line search, so a shelf is read when a query first needs it.
        self._shelves: dict[str, list[tuple[str, Group]]] = defaultdict(list)
        self._read: dict[str, dict[Key, list[str]]] = {}
        for group in groups:
            for term in group:
                self._shelves[_shelf_of(term)].append((term, group))

    def terms_at(self, units: Key) -> Iterator[tuple[int, list[str]]]:
        """For each term that `units` begins with, its length in units and the terms that mean the same."""
        for name in {units[0][:1], units[0][:2]} & self._shelves.keys():
            shelf = self._shelf(name)
            for length in range(1, len(units) + 1):
                if equivalents := shelf.get(units[:length]):
                    yield length, equivalents

    def _shelf(self, name: str) -> dict[Key, list[str]]:
        if name not in self._read:
            shelf = defaultdict(list)
            for term, group in self._shelves[name]:
                shelf[tokens.units(term)] += group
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
    lines = _lines(card) if is_glossary(card) else ()
    return [f"line {number}: {fault}" for number, group in lines if (fault := _fault(group))]


@lru_cache(maxsize=1)
def _load(root: Path, stamps: tuple[tuple[str, int, int], ...]) -> Glossary:
    bundle, groups = Bundle(root), []
    for name, *_ in stamps:
        with suppress(CardError):  # the index names a file that is not a readable card
            groups += _groups(bundle.read(f"{FOLDER}/{name}"))
    return Glossary(groups)


def _groups(card: Card) -> Iterator[Group]:
    for number, group in _lines(card) if card.status == "stable" else ():
        if fault := _fault(group):
            logging.getLogger(__name__).warning("%s.md, line %d is left out: %s", card.id, number, fault)
        else:
            yield group


def _lines(card: Card) -> Iterator[tuple[int, Group]]:
    """Each bullet's line number in the file, and its terms."""
    first = card.text.count("\n") - card.body.count("\n") + 1
    for number, line in enumerate(card.body.split("\n"), first):
        if bullet := _BULLET.match(normalize("NFKC", line)):
            terms = map(str.strip, _COMMA.split(bullet[1]))
            yield number, tuple(filter(_WORD.search, terms))


def _fault(group: Group) -> str:
    if len(group) < 2:
        return "give two or more terms, with commas between them"
    if max(map(len, group)) > LONGEST_TERM:
        return f"a term has more than {LONGEST_TERM} characters"
    return ""


def _shelf_of(term: str) -> str:
    return tokens.initials(term)
