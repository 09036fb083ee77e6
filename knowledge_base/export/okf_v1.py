"""CANNBot's okf.v1. It keeps unknown keys, but prescribes folders and vocabularies, and takes only URLs as sources."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from typing import Any

from ruamel.yaml.comments import CommentedMap

from knowledge_base import frontmatter
from knowledge_base.cards import Card
from knowledge_base.errors import BrokenCardError
from knowledge_base.export import strict
from knowledge_base.export.contents import Contents, Piece
from knowledge_base.export.indexes import description_of, indexes

# A word of a card's type, with the kind, type and folder that it becomes. The last takes every other card.
_KINDS = [
    ("optimi", "operator_optimization", "optimization_runbook", "runbooks/optimization"),
    ("runbook|trap", "implementation_trap", "implementation_trap", "runbooks/field_notes"),
    ("glossary", "glossary", "term", "reference/glossary"),
    ("api", "api", "api_reference", "reference/opwright/api"),
    ("example", "example", "code_example", "reference/opwright/examples"),
    ("operator", "operator", "operator_spec", "reference/opwright/operators"),
    ("", "guide", "programming_guide", "reference/opwright/guides"),
]
_STATUSES = {"stable": "active", "draft": "stub", "deprecated": "superseded"}
_ROLES = ("variant", "guide", "example", "faq", "constraint", "migration", "header", "impl")
_OWN_PATH = re.compile(r"(?:^|/)((?:reference|ops|runbooks)/.+)")
_RELATED_MARKER = re.compile(r"^<!-- okf:related:(?:start|end) -->\n", re.MULTILINE)
_DAILY_LOG = re.compile(r"log/\d{4}-\d\d-\d\d")


def pieces(contents: Contents) -> Iterator[Piece]:
    cards, losses = strict.exportable(contents)
    yield from losses
    for day in [card_id for card_id in cards if _DAILY_LOG.fullmatch(card_id)]:
        yield f"{day}.md", cards.pop(day).text.encode()
    paths = strict.placed(cards, _own_path, _folder)
    native = {card_id for card_id, card in cards.items() if paths[card_id] == _own_path(card_id, card)}
    for card_id in list(cards):
        lost: list[str] = []
        try:
            yield (
                paths[card_id],
                (cards[card_id].text if card_id in native else _converted(contents, card_id, paths, lost)).encode(),
            )
        except BrokenCardError as error:
            lost = [f"left out: {error}"]
            del cards[card_id]
        yield from strict.losses(card_id, lost)
    own = strict.own_indexes(contents, strict.kept_folders({card_id: paths[card_id] for card_id in native}))
    listed = indexes({paths[card_id]: card for card_id, card in cards.items()}, own, _bullet, _opening)
    files = {"reference/index.md": _opening("reference").encode()} | dict(listed)  # its tools need this root
    yield from ((path, content) for path, content in files.items() if path != "index.md")
    yield from strict.dropped_listings(contents, own)


def _own_path(card_id: str, card: Card) -> str:
    found = _OWN_PATH.search(card_id)
    is_v1 = found and "okf.v1" in card.text and frontmatter.read(card.text)[0].get("schema_version") == "okf.v1"
    return f"{found[1]}.md" if found and is_v1 else ""


def _kind(card: Card) -> tuple[str, str, str, str]:
    return next(row for row in _KINDS if re.search(row[0], card.type, re.IGNORECASE))


def _folder(card: Card) -> str:
    """A reference card must cite a URL. One that cites none can only be a runbook."""
    folder = _kind(card)[3]
    return folder if _urls(card) else folder.replace("reference/opwright", "runbooks")


def _urls(card: Card) -> list[str]:
    return [source.resource for source in card.sources if re.match("https?://", source.resource)]


def _converted(contents: Contents, card_id: str, paths: Mapping[str, str], lost: list[str]) -> str:
    card = contents.cards[card_id]
    fields, (source, body) = frontmatter.read(card.text)[0], frontmatter.split(card.text)
    changes: dict[str, Any] = {
        "schema_version": "okf.v1",
        "kind": _kind(card)[1],
        "type": _kind(card)[2],
        "source_family": "curated",
        "title": card.title,
        "description": description_of(card),
        "tags": list(dict.fromkeys(tag.lower().replace(",", " ") for tag in card.tags)) or [card.type.lower()],
        "status": _STATUSES[card.status],
        **strict.times(contents, card_id, fields),
        **_sources(card, strict.roles(fields)),
    }
    if card.replaced_by in paths:
        changes["replaced_by"] = paths[card.replaced_by].removeprefix("reference/")
    # What the dialect overwrites or forbids moves to a key that it does not look at.
    old = frontmatter.editable(source)
    moved = [key for key in ("kind", "type", "source_family", "resource", "sources", "timestamp") if old.get(key)]
    changes |= {f"original_{key}": old[key] for key in moved if old[key] != changes.get(key)}
    if len(_urls(card)) < len(card.sources):
        lost.append("sources that are not URLs (kept under original_sources)")
    body = _RELATED_MARKER.sub("", body)  # its lint rejects a marked block that its own tool did not just write
    return frontmatter.write(source, changes, strict.relinked(card_id, body, paths, lost), (*moved, *changes))


def _sources(card: Card, roles: Mapping[str, str]) -> dict[str, Any]:
    urls = sorted(_urls(card), key=lambda url: roles.get(url) != "primary")
    sources = [CommentedMap(url=url, role=role if (role := roles.get(url)) in _ROLES else "guide") for url in urls]
    for source in sources:
        source.fa.set_block_style()  # its tools read the front matter line by line
    if not sources:
        return {}
    sources[0]["role"] = "primary"
    return {"resource": urls[0], "sources": sources}


def _bullet(link: str, about: str) -> str:
    return f"* {link} - {about}"


def _opening(folder: str) -> str:
    name = posixpath.basename(folder)
    return f"# {name}\n\nCards on {name}.\n"
