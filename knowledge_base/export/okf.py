"""OKF 0.2, the bundle's own dialect. A file that conforms already goes out byte for byte."""

import posixpath
from collections.abc import Iterator
from typing import Any

from knowledge_base import frontmatter
from knowledge_base.cards import Card
from knowledge_base.errors import BrokenCardError
from knowledge_base.export.contents import Contents, Loss, Piece
from knowledge_base.export.indexes import indexes


def pieces(contents: Contents) -> Iterator[Piece]:
    for card_id, card in contents.cards.items():
        try:
            text = _conforming(card)
        except BrokenCardError as error:
            yield Loss(f"{card_id}.md", f"copied as it is, since {error}")
            text = card.text
        yield f"{card_id}.md", text.encode()
    yield from (
        Loss(path, f"copied as it is, though it is no readable card: {why}") for path, why in contents.broken.items()
    )
    logs = [path for path in contents.reserved if posixpath.basename(path) == "log.md"]
    for path in [*contents.broken, *contents.attachments, *logs]:
        yield path, (contents.root / path).read_bytes()
    own = {path: text for path, text in contents.reserved.items() if path not in logs}
    cards = {f"{card_id}.md": card for card_id, card in contents.cards.items()}
    yield from indexes(cards, own, lambda link, about: f"* {link} - {about}", _opening)


def _opening(folder: str) -> str:
    return f"# {posixpath.basename(folder)}\n" if folder else '---\nokf_version: "0.2"\n---\n\n# Knowledge\n'


def _conforming(card: Card) -> str:
    """With the `type` that OKF requires, and OKF's spelling of a status, tags and sources."""
    fields, _ = frontmatter.read(card.text)
    source, body = frontmatter.split(card.text)
    changes: dict[str, Any] = {} if fields.get("type") else {"type": card.type}
    if fields.get("status") not in (None, card.status):
        changes |= {"status": card.status, "original_status": fields["status"]}
    if isinstance(fields.get("tags"), str):
        changes["tags"] = card.tags
    if isinstance(fields.get("sources"), list) and any(map(_lacks_resource, fields["sources"])):
        changes["sources"] = [
            {**entry, "resource": entry["url"]} if _lacks_resource(entry) else entry
            for entry in frontmatter.editable(source)["sources"]
        ]
    if changes.keys() == {"type"} and "type" not in fields and (not source or source[0].isalpha()):
        return f"---\ntype: {card.type}\n{source}---\n{body}"  # the common case, without the slow YAML editor
    return frontmatter.write(source, changes, body) if changes else card.text


def _lacks_resource(entry: object) -> bool:
    return isinstance(entry, dict) and "url" in entry and "resource" not in entry
