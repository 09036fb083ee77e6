"""Puts a run's evidence on its lesson's card, once, without disturbing what people wrote or approved."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import Any
from urllib.parse import quote

import msgspec

from generator.contract import Evidence
from knowledge_base import cards, frontmatter, history, proposals, sections
from knowledge_base.durable import write_atomically
from knowledge_base.errors import BrokenCardError, CardError
from knowledge_base.learning import disputes
from knowledge_base.learning.lessons import AUTHOR, PLATFORMS, Lesson, lesson_of
from knowledge_base.learning.record import Record
from knowledge_base.library import Library


def learn(library: Library, evidence: Evidence) -> list[str]:
    lesson = lesson_of(evidence)
    if not lesson:
        return []
    receipt = receipt_of(library, evidence.run_id)
    with library.writing():
        learned = msgspec.json.decode(receipt.read_bytes(), type=dict[str, list[str]]) if receipt.exists() else {}
        if lesson.card_id not in learned:  # A run that errored and was resumed has a second ending, and its lesson.
            card_id = next(place for place in _places(lesson) if _add(library, place, lesson, evidence))
            learned[lesson.card_id] = list(dict.fromkeys([card_id, *disputes.settle(library, evidence, card_id)]))
            write_atomically(receipt, msgspec.json.encode(learned))
        return learned[lesson.card_id]


def receipt_of(library: Library, run_id: str) -> Path:
    """A card remembers only its latest runs, so a receipt says where each of a run's lessons went."""
    return library.folder / "receipts" / f"run-{quote(run_id, safe='')}"


def _places(lesson: Lesson) -> Iterator[str]:
    """The lesson's own card, then the proposed changes to it that take the evidence when that card cannot."""
    yield lesson.card_id
    for number in count(1):
        yield f"{lesson.card_id}-proposal-{number}"


def _add(library: Library, card_id: str, lesson: Lesson, evidence: Evidence) -> bool:
    """False if the card must be left as it is: it is reviewed, retired, unreadable or not a run's."""
    exists = library.bundle.path(card_id).exists()
    try:
        card = (
            library.bundle.read(card_id) if exists else cards.parse(card_id, _start(library, card_id, lesson, evidence))
        )
        fields, _ = frontmatter.read(card.text)
        record = Record.of(card.text)
        if record.has(evidence.run_id):  # an attempt that was killed before it wrote its receipt
            return True
        if card.status != "draft" or card.trust != "unverified":
            return False
        if exists and card.generated_by != AUTHOR and card.amends != lesson.card_id:
            return False  # marking it as ours would hand someone's unreviewed text to every run
        text = _extended(card, fields, record, lesson, evidence)
    except (BrokenCardError, msgspec.ValidationError):
        if not exists:
            raise
        return False
    history.write(library, card_id, text, AUTHOR, f"Added the evidence of run {evidence.run_id}")
    return True


def _start(library: Library, card_id: str, lesson: Lesson, evidence: Evidence) -> str:
    """A proposal starts as a copy of its card, so that approving it adds the evidence and keeps the rest."""
    fields = {
        "type": lesson.type,
        "title": lesson.title,
        "description": lesson.description,
        "status": "draft",
        "platforms": [PLATFORMS[evidence.target][0]],
    }
    blank = frontmatter.write("", fields, f"\n{lesson.body}")
    if card_id == lesson.card_id:
        return blank
    with suppress(CardError, msgspec.ValidationError):
        text = library.bundle.read(lesson.card_id).text
        Record.of(text)  # a copy of evidence that cannot be read could not be extended either
        return proposals.as_proposal(library, lesson.card_id, text)
    return proposals.as_proposal(library, lesson.card_id, blank)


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
