"""What is wrong with the bundle. It never changes a file, and never repeats a secret that it finds."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec import Struct

from knowledge_base import cards, dates, frontmatter, glossary, listings, platforms, sections
from knowledge_base.bundle import Bundle
from knowledge_base.cards import Card
from knowledge_base.catalog import Entry, Stamp
from knowledge_base.errors import BrokenCardError, CardError
from knowledge_base.ingest import redaction
from knowledge_base.library import Library

Severity = Literal["error", "warning"]

CHECKS: dict[str, Severity] = {
    **dict.fromkeys(("unreadable", "secret", "okf", "link", "replacement", "glossary"), "error"),
    **dict.fromkeys(("private", "stale", "value", "platform", "source", "description"), "warning"),
}
_PRIVATE = {"secret": "a secret", "home": "a home path", "email": "an e-mail address", "address": "a private address"}


class Finding(Struct, frozen=True):
    id: str  # of the card, or the path of a reserved file without `.md`
    check: str
    severity: Severity
    message: str
    line: int | None


class _Reading(NamedTuple):
    findings: list[Finding]  # those that depend on this file alone
    stale_after: str


# By file and stamp, so that a server reads only what has changed since the page was last opened.
_readings: dict[tuple[Path, str, Stamp], _Reading] = {}


def lint(library: Library) -> list[Finding]:
    """Errors first. A retired card is checked only for what could still mislead or leak."""
    global _readings
    bundle, entries = library.bundle, library.snapshot().by_id
    keys = {entry.id: (bundle.root, entry.id, entry.stamp) for entry in entries.values()}
    _readings = readings = {key: _readings.get(key) or _read(bundle, card_id) for card_id, key in keys.items()}
    now = dates.iso(datetime.now(UTC).isoformat())
    found = list(_reserved_files(bundle, entries))
    for entry in entries.values():
        reading = readings[keys[entry.id]]
        found += [*reading.findings, *_references(entry, entries)]
        if reading.stale_after and reading.stale_after <= now:
            found.append(_finding(entry.id, "stale", f"stale since {reading.stale_after[:10]}"))
    order = {check: place for place, check in enumerate(CHECKS)}
    return sorted(found, key=lambda finding: (order[finding.check], finding.id, finding.line or 0))


def of_card(card: Card) -> list[Finding]:
    """What can be told from this card alone, as the editor shows it before a save."""
    faults = () if card.status == "deprecated" else _faults(card, frontmatter.read(card.text)[0])
    return [*_leaks(card.id, card.text), *(_finding(card.id, check, message) for check, message in faults)]


def _read(bundle: Bundle, card_id: str) -> _Reading:
    text = ""
    try:
        text = bundle.read_text(card_id)
        card = cards.parse(card_id, text)
    except CardError as error:
        cause = redaction.redact(str(error).removeprefix(f"{card_id}.md: "))
        return _Reading([_finding(card_id, "unreadable", cause), *_leaks(card_id, text)], "")
    return _Reading(of_card(card), _stale_after(card))


def _stale_after(card: Card) -> str:
    if card.status != "deprecated" and "stale_after" in card.text:
        with suppress(ValueError):  # the card's warnings name it
            return dates.iso(str(frontmatter.read(card.text)[0].get("stale_after")))
    return ""


def _leaks(card_id: str, text: str) -> Iterator[Finding]:
    for kind, offset in redaction.findings(text):
        column = offset - text.rfind("\n", 0, offset)
        message = f"what looks like {_PRIVATE[kind]} starts at column {column}"
        yield _finding(card_id, "secret" if kind == "secret" else "private", message, text.count("\n", 0, offset) + 1)


def _faults(card: Card, fields: Mapping[str, object]) -> Iterator[tuple[str, str]]:
    yield from (("glossary", problem) for problem in glossary.problems(card))
    yield from (("value", redaction.redact(warning)) for warning in card.warnings)
    for name in card.platforms:
        if not platforms.resolve(name):
            yield "platform", f"{redaction.redact(name)!r} is not a known platform: {', '.join(platforms.IDS)}"
    if "type" not in fields:  # a plain note or a skill never set out to be an OKF card, and an export adds its type
        return
    if not (isinstance(kind := fields["type"], str) and kind.strip()):
        yield "okf", "its type should be a word, such as Guide or Runbook"
    if not (card.sources or fields.get("evidence") or fields.get("source_tasks") or glossary.is_glossary(card)):
        yield "source", "it has no sources"
    if not card.description:
        yield "description", "it has no description"


def _references(entry: Entry, entries: Mapping[str, Entry]) -> Iterator[Finding]:
    for other in entry.links if entry.status != "deprecated" else ():
        if other not in entries:
            yield _finding(entry.id, "link", f"it links to {redaction.redact(f'/{other}.md')}, which does not exist")
    for key, other in (("replaced_by", entry.replaced_by), ("amends", entry.amends)):
        if other and other not in entries:
            yield _finding(entry.id, "replacement", f"{key} names {other}, which does not exist")
    chain, last = [entry.id], entry
    while last.replaced_by in entries and last.replaced_by not in chain:
        last = entries[last.replaced_by]
        chain.append(last.id)
    if last.replaced_by == entry.id:
        yield _finding(entry.id, "replacement", f"its replacements go in a circle: {' → '.join([*chain, entry.id])}")
    elif last is not entry and last.status == "deprecated" and not last.replaced_by:
        yield _finding(entry.id, "replacement", f"its replacement {last.id} is retired too, and has none of its own")


def _reserved_files(bundle: Bundle, entries: Mapping[str, Entry]) -> Iterator[Finding]:
    folders = {card_id[: slash.end()] for card_id in entries for slash in re.finditer("/", card_id)}
    for folder in folders:
        if _has_front_matter(listings.own_text(bundle.root / folder / listings.INDEX)):
            yield _finding(f"{folder}index", "okf", "OKF allows front matter only in the root's index.md")
    for folder in {"", *folders}:
        log = listings.own_text(bundle.root / folder / listings.LOG)
        for heading in sections.headings(log):
            if heading.level == 2 and not re.fullmatch(r"\d{4}-\d\d-\d\d", heading.title):
                yield _finding(f"{folder}log", "okf", f"a heading is not a YYYY-MM-DD date: {heading.title[:40]!r}")


def _has_front_matter(text: str) -> bool:
    try:
        return bool(frontmatter.split(text)[0])
    except BrokenCardError:
        return True


def _finding(card_id: str, check: str, message: str, line: int | None = None) -> Finding:
    return Finding(card_id, check, CHECKS[check], message, line)
