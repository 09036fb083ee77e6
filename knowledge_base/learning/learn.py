"""Puts a run's lessons on their cards, once, without disturbing what people wrote or approved."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import Any
from urllib.parse import quote

import msgspec

from generator.contract import Evidence, Fix
from knowledge_base import cards, frontmatter, history, proposals, sections
from knowledge_base.durable import write_atomically
from knowledge_base.errors import BrokenCardError, CardError
from knowledge_base.learning import disputes, fixes
from knowledge_base.learning.lessons import PLATFORMS, Lesson, lesson_of
from knowledge_base.learning.record import Record
from knowledge_base.library import Library


def learn(library: Library, evidence: Evidence) -> list[str]:
    lesson = lesson_of(evidence)
    return _file(library, lesson, lambda card_id: disputes.settle(library, evidence, card_id)) if lesson else []


def learn_fix(library: Library, fix: Fix) -> list[str]:
    lesson = fixes.lesson_of(fix)
    return _file(library, lesson, lambda card_id: []) if lesson else []


def receipt_of(library: Library, run_id: str) -> Path:
    """A card remembers only its latest runs, so a receipt says where each of a run's lessons went."""
    return library.folder / "receipts" / f"run-{quote(run_id, safe='')}"


def _file(library: Library, lesson: Lesson, settle: Callable[[str], list[str]]) -> list[str]:
    """A run that is resumed or reopened has another ending: another lesson, or a later turn of the same one."""
    receipt, key = receipt_of(library, lesson.run_id), f"{lesson.card_id}#{lesson.turn}"
    with library.writing():
        learned = msgspec.json.decode(receipt.read_bytes(), type=dict[str, list[str]]) if receipt.exists() else {}
        if key not in learned:
            if card_id := next((ids[0] for old, ids in learned.items() if old.startswith(f"{lesson.card_id}#")), ""):
                _revise(library, card_id, lesson)
            else:
                card_id = next(place for place in _places(lesson) if _add(library, place, lesson))
            learned[key] = list(dict.fromkeys([card_id, *settle(card_id)]))
            write_atomically(receipt, msgspec.json.encode(learned))
        return learned[key]


def _revise(library: Library, card_id: str, lesson: Lesson) -> None:
    """The run is counted already, so its line is brought up to date only if the card still has it."""
    with suppress(CardError, msgspec.ValidationError):
        if Record.of(library.bundle.read(card_id).text).has(lesson.run_id):
            _add(library, card_id, lesson)


def _places(lesson: Lesson) -> Iterator[str]:
    """The lesson's own card, then the proposed changes to it that take the evidence when that card cannot."""
    yield lesson.card_id
    for number in count(1):
        yield f"{lesson.card_id}-proposal-{number}"


def _add(library: Library, card_id: str, lesson: Lesson) -> bool:
    """False if the card must be left as it is: it is reviewed, retired, unreadable or not a run's."""
    exists = library.bundle.path(card_id).exists()
    try:
        card = library.bundle.read(card_id) if exists else cards.parse(card_id, _start(library, card_id, lesson))
        fields, _ = frontmatter.read(card.text)
        record = Record.of(card.text)
        if card.status != "draft" or card.trust != "unverified":
            return record.has(lesson.run_id)  # from a try that was killed before it wrote its receipt
        if exists and card.generated_by != lesson.author and card.amends != lesson.card_id:
            return False  # marking it as ours would hand someone's unreviewed text to every run
        if record.says(lesson):
            return True
        text = _extended(card, fields, record, lesson)
    except (BrokenCardError, msgspec.ValidationError):
        if not exists:
            raise
        return False
    history.write(library, card_id, text, lesson.author, f"Added the evidence of run {lesson.run_id}")
    return True


def _start(library: Library, card_id: str, lesson: Lesson) -> str:
    """A proposal starts as a copy of its card, so that approving it adds the evidence and keeps the rest."""
    fields = {
        "type": lesson.type,
        "title": lesson.title,
        "description": lesson.description,
        "status": "draft",
        "platforms": [PLATFORMS[lesson.target][0]],
        **({"signal": [lesson.signal]} if lesson.signal else {}),
    }
    blank = frontmatter.write("", fields, f"\n{lesson.body}")
    if card_id == lesson.card_id:
        return blank
    with suppress(CardError, msgspec.ValidationError):
        text = library.bundle.read(lesson.card_id).text
        Record.of(text)  # a copy of evidence that cannot be read could not be extended either
        return proposals.as_proposal(library, lesson.card_id, text)
    return proposals.as_proposal(library, lesson.card_id, blank)


def _extended(card: cards.Card, fields: dict[str, Any], old: Record, lesson: Lesson) -> str:
    now = datetime.now(UTC)
    new = old.extended(lesson, now.date().isoformat())
    body = card.body
    if lesson.change and new.changes != old.changes:
        lead = f"Another change that fixed it, in run {quote(lesson.run_id, safe='')}.\n\n" if old.changes else ""
        body = sections.append(body, "Fix", lead + lesson.change.text)
    for heading, lines in new.lists().items():
        body = sections.update_list(body, heading, old.lists()[heading], lines)
    changes: dict[str, Any] = {}
    if tags := [tag for tag in new.tagged if tag not in old.tagged + card.tags]:
        changes["tags"] = card.tags + tags
    generated = fields["generated"] if isinstance(fields.get("generated"), dict) else {"by": lesson.author}
    changes["generated"] = {**generated, "at": now.isoformat(timespec="seconds")}
    changes["evidence"] = msgspec.to_builtins(new)
    return frontmatter.write(frontmatter.split(card.text)[0], changes, body)
