"""What there is to export, and what every dialect hands back."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from django.utils.translation import gettext as _
from msgspec import Struct

from knowledge_base import listings
from knowledge_base.bundle import RESERVED, Bundle
from knowledge_base.cards import Card
from knowledge_base.errors import CardError, NoSuchCardError


class Loss(Struct, frozen=True):
    path: str
    what: str  # what the dialect could not hold


# A file of the export, by its path, or something that had to be left out.
Piece = tuple[str, bytes] | Loss


@dataclass
class Contents:
    """Paths and ids are relative to `root`, the folder that is exported."""

    root: Path
    cards: dict[str, Card] = field(default_factory=dict)
    broken: dict[str, str] = field(default_factory=dict)  # each unreadable card's path, with the cause
    reserved: dict[str, str] = field(default_factory=dict)  # each index.md and log.md, without Opwright's part
    attachments: list[str] = field(default_factory=list)


def contents_of(bundle: Bundle, under: str) -> Contents:
    contents = Contents(bundle.file(under) if under else bundle.root)
    if not contents.root.is_dir():
        raise NoSuchCardError(_("The bundle has no folder %r.") % under)
    for path in _files(contents.root):
        name = path.relative_to(contents.root).as_posix()
        if path.name in RESERVED:
            contents.reserved[name] = listings.own_text(path)
        elif path.suffix != ".md":
            contents.attachments.append(name)
        else:
            try:
                contents.cards[name[:-3]] = bundle.read(path.relative_to(bundle.root).as_posix()[:-3])
            except CardError as error:
                contents.broken[name] = str(error).partition(".md: ")[2] or str(error)
    return contents


def _files(folder: Path) -> Iterator[Path]:
    """Hidden files and links are no part of a bundle."""
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.name.startswith(".") or not entry.name.replace("\u3000", " ").isprintable():
            continue
        if entry.is_dir(follow_symlinks=False):
            yield from _files(Path(entry.path))
        elif entry.is_file(follow_symlinks=False):
            yield Path(entry.path)
