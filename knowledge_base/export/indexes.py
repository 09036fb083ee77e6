"""The index.md of each exported folder: the bundle's own text, with a line for whatever that text does not link to."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from urllib.parse import unquote

from knowledge_base import listings
from knowledge_base.cards import Card

Bullet = Callable[[str, str], str]  # from a link and its description to a line


def indexes(
    cards: Mapping[str, Card], own: Mapping[str, str], bullet: Bullet, opening: Callable[[str], str]
) -> Iterator[tuple[str, bytes]]:
    """`cards` and `own` are by exported path. `opening` starts the index of a folder that has no text of its own."""
    children: dict[str, dict[str, str]] = defaultdict(dict)
    for path, card in sorted(cards.items()):
        folder, name = posixpath.split(path)
        children[folder][name] = bullet(listings.link(card.title, name), description_of(card))
        while folder:
            folder, name = posixpath.split(folder)
            children[folder][f"{name}/index.md"] = bullet(listings.link(name, f"{name}/index.md"), f"Cards on {name}.")
    for folder in {*children, *(posixpath.dirname(path) for path, text in own.items() if text)}:
        path = posixpath.join(folder, "index.md")
        text = own.get(path) or opening(folder)
        linked = _linked(folder, text)
        missing = "".join(f"{line}\n" for name, line in children[folder].items() if name not in linked)
        yield path, (f"{text.rstrip()}\n\n{missing}" if missing else text).encode(errors="surrogateescape")


def description_of(card: Card) -> str:
    return card.description or card.title


def _linked(folder: str, text: str) -> set[str]:
    targets = (
        unquote(target).removeprefix(posixpath.join("/", folder, "")) for target in re.findall(r"\]\(<?([^)#>]+)", text)
    )
    return {name for target in map(posixpath.normpath, targets) for name in (target, f"{target}/index.md")}
