"""The cards that a run is handed for its family: what passed, what failed lately, and the guides that apply."""

from contextlib import suppress

from generator.contract import CardNote, Family, Paradigm, Target
from knowledge_base import sections, snippets
from knowledge_base.cards import Card
from knowledge_base.catalog import Entry
from knowledge_base.errors import CardError
from knowledge_base.filters import Selection
from knowledge_base.learning import lessons
from knowledge_base.library import Library

_MAX_FAILURES = 2
_MAX_GUIDES = 3
_ADVICE_LENGTH = 500
_ADVICE_HEADINGS = ("Schedules", "Fix", "Approach")


def preflight(library: Library, family: Family, paradigms: list[Paradigm], target: Target) -> list[CardNote]:
    notes = []
    on_target = Selection(platforms=frozenset(lessons.PLATFORMS[target]))
    usable = [entry for entry in library.snapshot().entries.values() if is_cleared(entry) and on_target(entry)]
    for entry in sorted(_choose(usable, family, paradigms, target), key=lambda entry: -entry.standing):
        with suppress(CardError):  # it changed on disk a moment ago
            card = library.bundle.read(entry.id)
            notes.append(CardNote(card.id, card.title, card.status, card.trust, _advice(card)))
    return notes


def is_cleared(entry: Entry) -> bool:
    """Our own drafts are used at once. Any other draft, and a disputed card, waits for a curator."""
    return entry.in_use and not entry.disputes and (entry.status == "stable" or entry.generated_by == lessons.AUTHOR)


def _choose(entries: list[Entry], family: Family, paradigms: list[Paradigm], target: Target) -> list[Entry]:
    """Each sort of card has places of its own, so that none can crowd the others out."""
    family_tag = lessons.family_tag(family, paradigms)
    paradigm_tags = {f"paradigm.{paradigm.lower()}" for paradigm in paradigms}
    schedules, failures, guides = [], [], []
    for entry in entries:
        same_family = family_tag in entry.tags or (family != "other" and family in entry.tags)
        shared_paradigms = len(paradigm_tags.intersection(entry.tags))
        if same_family and entry.id == lessons.schedules_id(target, family):
            schedules.append(entry)
        elif same_family and entry.id.startswith(lessons.failures_folder(target)):
            failures.append(entry)
        elif same_family or shared_paradigms:
            guides.append(((not same_family, -entry.standing, -shared_paradigms, entry.id), entry))
    failures.sort(key=lambda entry: entry.stamp, reverse=True)
    return schedules + failures[:_MAX_FAILURES] + [entry for _, entry in sorted(guides)[:_MAX_GUIDES]]


def _advice(card: Card) -> str:
    found = (sections.section(card.body, heading) for heading in _ADVICE_HEADINGS)
    return snippets.shorten(snippets.plain(next(filter(None, found), card.description or card.body)), _ADVICE_LENGTH)
