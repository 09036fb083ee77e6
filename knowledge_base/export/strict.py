"""What the two strict dialects share: cards move to prescribed folders, and their links have to follow."""

import posixpath
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from hashlib import sha256
from typing import Any
from urllib.parse import quote

from knowledge_base import dates, links
from knowledge_base.cards import Card
from knowledge_base.export.contents import Contents, Loss

_CODE_OR_LINK = re.compile(
    r"^[ \t]*(?P<fence>```+|~~~+)[^`\n]*$(?s:.*?)(?:^[ \t]*(?P=fence)|\Z)|`[^`\n]*`"
    r"|(?P<image>!)?\[(?P<label>(?:[^\[\]\n]|\n(?!\n)|\[[^\[\]\n]*\]){0,300})\]\(\s*(?:<(?P<spaced>[^<>\n]*)>|(?P<target>[^\s)]*))[^)\n]{0,300}\)"
    r"|<img\b(?P<tag>[^<>]{0,1000})>",
    re.MULTILINE,
)


def exportable(contents: Contents) -> tuple[dict[str, Card], list[Loss]]:
    """The cards that a strict dialect can take, and the files that it cannot."""
    cards = {card_id: card for card_id, card in contents.cards.items() if not card.amends}
    losses = [
        Loss(f"{card_id}.md", "left out: a proposed change") for card_id in contents.cards if card_id not in cards
    ]
    losses += [Loss(path, f"left out: {why}") for path, why in contents.broken.items()]
    return cards, losses + [Loss(path, "left out: not a card") for path in contents.attachments]


def placed(
    cards: Mapping[str, Card], own_path: Callable[[str, Card], str], folder: Callable[[Card], str]
) -> dict[str, str]:
    """The exported path of each id. A card that is in the dialect already keeps its `own_path`."""
    paths: dict[str, str] = {}
    taken = {""}
    for card_id, card in cards.items():
        if (path := own_path(card_id, card)) not in taken:
            paths[card_id] = path
            taken.add(path)
    for card_id in sorted(cards.keys() - paths.keys()):
        path = f"{folder(cards[card_id])}/{_snake(card_id)}"
        is_unclear = f"{path}.md" in taken or not card_id.isascii() or posixpath.basename(path) in ("index", "log")
        paths[card_id] = f"{path}__{sha256(card_id.encode()).hexdigest()[:6]}.md" if is_unclear else f"{path}.md"
        taken.add(paths[card_id])
    return paths


def relinked(card_id: str, body: str, paths: Mapping[str, str], lost: list[str]) -> str:
    """Links lead to where the cards went. Neither dialect has images, or links to files outside it."""

    def relink(match: re.Match[str]) -> str:
        target = match["spaced"] or match["target"] or ""
        if match["tag"] is not None:
            lost.append("images")
            return f"`img {' '.join(match['tag'].replace('`', '').split())}`"
        if match["label"] is None or (not match["image"] and re.match(r"https?://|#|mailto:", target)):
            return match[0]
        if match["image"]:
            lost.append("images")
        if other := paths.get(links.resolve(card_id, target)):
            relative = quote(posixpath.relpath(other, posixpath.dirname(paths[card_id])))
            return f"[{match['label']}]({relative}{''.join(target.partition('#')[1:])})"
        if re.match("https?://", target):
            return f"[{match['label'] or 'image'}]({target})"
        if not match["image"]:
            lost.append("links to files that are not exported")
        return f"{match['label']} (`{target}`)"

    return _CODE_OR_LINK.sub(relink, body)


def times(contents: Contents, card_id: str, fields: Mapping[str, Any]) -> dict[str, str]:
    """A card that states no time gets its file's."""
    saved = datetime.fromtimestamp((contents.root / f"{card_id}.md").stat().st_mtime, UTC)
    created = iso(fields.get("created_at"))
    updated = contents.cards[card_id].generated_at or created or f"{saved:%Y-%m-%dT%H:%M:%SZ}"
    return {"created_at": min(created or updated, updated), "updated_at": updated}


def iso(value: object) -> str:
    with suppress(ValueError):
        return dates.iso(value) if isinstance(value, str) else ""
    return ""


def roles(fields: Mapping[str, Any]) -> dict[str, str]:
    """The role that each source was given, by its address."""
    sources = fields["sources"] if isinstance(fields.get("sources"), list) else []
    return {
        str(one.get("resource") or one.get("url")): str(one.get("role")) for one in sources if isinstance(one, dict)
    }


def own_indexes(contents: Contents, folders: Mapping[str, str]) -> dict[str, str]:
    """The own text of the index.md in each of `folders` (old to new), by its exported path."""
    return {
        posixpath.join(new, "index.md"): contents.reserved.get(posixpath.join(old, "index.md"), "")
        for old, new in folders.items()
    }


def dropped_listings(contents: Contents, kept: Mapping[str, str]) -> Iterator[Loss]:
    texts = set(kept.values())
    for path, text in contents.reserved.items():
        if path == "log.md" or (text and text not in texts):
            yield Loss(path, "left out: the dialect has listings and logs of its own")


def losses(card_id: str, lost: list[str]) -> list[Loss]:
    return [Loss(f"{card_id}.md", "; ".join(dict.fromkeys(lost)))] if lost else []


def _snake(card_id: str) -> str:
    names = card_id.lower().split("/")
    name = "_".join(names[-2:]) if names[-1] in ("skill", "readme") else names[-1]
    return re.sub(r"^[\d_]+", "", "_".join(re.findall("[a-z0-9]+", name)))[:100] or "card"


def kept_folders(native: Mapping[str, str]) -> dict[str, str]:
    """Each folder above a card that keeps its path, with that folder's exported path."""
    folders = {}
    for old, new in native.items():
        while old and (new := posixpath.dirname(new)):
            old = posixpath.dirname(old)
            folders[old] = new
    return folders
