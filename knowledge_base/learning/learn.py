"""Puts a run's evidence on its lesson's card, once, without disturbing what people wrote or approved."""

from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import count
from typing import Any
from urllib.parse import quote

import msgspec

from generator.contract import Evidence
from knowledge_base import cards, frontmatter, listings, sections
from knowledge_base.bundle import Bundle, write_atomically
from knowledge_base.errors import BrokenCardError
from knowledge_base.learning.lessons import AUTHOR, PLATFORMS, Lesson, lesson_of
from knowledge_base.learning.record import Record
from knowledge_base.library import Library


def learn(library: Library, evidence: Evidence) -> list[str]:
    lesson = lesson_of(evidence)
    if not lesson:
        return []
    # A card remembers only its latest runs, so a receipt says where each run went.
    receipt = library.folder / "receipts" / f"run-{quote(evidence.run_id, safe='')}"
    with library.writing() as bundle:
        if not receipt.exists():
            card_id = next(place for place in _places(lesson) if _add(bundle, place, lesson, evidence))
            write_atomically(receipt, card_id.encode())
        return [receipt.read_text()]


def _places(lesson: Lesson) -> Iterator[str]:
    """The lesson's own card, then the proposed changes to it that take the evidence when that card cannot."""
    yield lesson.card_id
    for number in count(1):
        yield f"{lesson.card_id}-proposal-{number}"


def _add(bundle: Bundle, card_id: str, lesson: Lesson, evidence: Evidence) -> bool:
    """False if the card must be left as it is: it was reviewed or retired, or an edit made it unreadable."""
    exists = bundle.path(card_id).exists()
    try:
        card = bundle.read(card_id) if exists else _blank(card_id, lesson, evidence)
        fields, _ = frontmatter.read(card.text)
        record = msgspec.convert(fields.get("evidence") or {}, Record, strict=False)
        if record.has(evidence.run_id):  # an attempt that was killed before it wrote its receipt
            return True
        if card.status != "draft" or card.trust != "unverified":
            return False
        text = _extended(card, fields, record, lesson, evidence)
    except (BrokenCardError, msgspec.ValidationError):
        if not exists:
            raise
        return False
    bundle.write(card_id, text)
    verb = "Update" if exists else "Creation"
    listings.log(bundle.root, [f"**{verb}**: {listings.link(card.title, f'/{card_id}.md')}, run {evidence.run_id}."])
    return True


def _blank(card_id: str, lesson: Lesson, evidence: Evidence) -> cards.Card:
    is_proposal = card_id != lesson.card_id
    fields = {
        "type": lesson.type,
        "title": f"Proposed change: {lesson.title}" if is_proposal else lesson.title,
        "description": lesson.description,
        "status": "draft",
        **({"amends": lesson.card_id} if is_proposal else {}),
        "platforms": [PLATFORMS[evidence.target][0]],
    }
    return cards.parse(card_id, frontmatter.write("", fields, f"\n{lesson.body}"))


def _extended(card: cards.Card, fields: dict[str, Any], old: Record, lesson: Lesson, evidence: Evidence) -> str:
    now = datetime.now(UTC)
    new = old.extended(evidence, lesson.tags, now.date().isoformat())
    body = card.body
    for heading, lines in new.lists().items():
        body = sections.update_list(body, heading, old.lists()[heading], lines)
    changes: dict[str, Any] = {}
    if tags := [tag for tag in new.tagged if tag not in old.tagged + card.tags]:
        changes["tags"] = card.tags + tags
    generated = fields["generated"] if isinstance(fields.get("generated"), dict) else {"by": AUTHOR}
    changes["generated"] = {**generated, "at": now.isoformat(timespec="seconds")}
    changes["evidence"] = msgspec.to_builtins(new)
    return frontmatter.write(frontmatter.split(card.text)[0], changes, body)
