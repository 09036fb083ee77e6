"""Where a trace's lessons go: on a new draft, on the draft that has them already, or to a curator as a merge."""

import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress

from django.utils.translation import gettext as _

from knowledge_base import cards, frontmatter, glossary, proposals, ranking, sections
from knowledge_base.cards import Card
from knowledge_base.catalog import Entry
from knowledge_base.errors import CardError
from knowledge_base.history import Change
from knowledge_base.ingest.documents import Step, checked, propose
from knowledge_base.ingest.redaction import redact
from knowledge_base.ingest.report import Item
from knowledge_base.ingest.sources import RefusedError
from knowledge_base.ingest.traces import outline
from knowledge_base.ingest.traces.drafts import AUTHOR, Draft, draft_of
from knowledge_base.ingest.traces.lessons import find_lessons, likeness
from knowledge_base.ingest.traces.origin import origin_of
from knowledge_base.journal import Journal
from knowledge_base.library import Library

MAX_STATEMENTS = 5000

_CERTAIN, _LIKELY = 0.7, 0.4
_SAME_ERROR = 0.3  # added to the likeness of two cards that quote one error; different causes can share an error
_RUN_TRACE = r"trace(?: ?\(\d+\)|[-_]?\d+| copy| - 副本)?\.md"
_TRACE_NAME = re.compile(rf"(?:.*\.)?{_RUN_TRACE}", re.IGNORECASE)
_TRACE_TITLE = re.compile(r"\s*#\s*(?:execution )?trace\s*[:：]", re.IGNORECASE)
_PHASE_HEADING = re.compile(r"^#+ *(?:(?:phase|stage|round|iteration) *\d|阶段|迭代)", re.IGNORECASE | re.MULTILINE)


def beside_traces(paths: list[str]) -> set[str]:
    """The sources, builds and logs in a run's folder. They are no attachments, and nothing redacts them."""
    places = [posixpath.split(path) for path in paths]
    bundles = {folder for folder, name in places if name in ("index.md", "SKILL.md")}
    traced = {folder for folder, name in places if re.fullmatch(_RUN_TRACE, name, re.IGNORECASE)}
    runs = tuple(posixpath.join(folder, "") for folder in traced - bundles)
    return {path for path in paths if path.startswith(runs) and not path.lower().endswith((".md", ".markdown"))}


def is_trace(path: str, text: str) -> bool:
    """By its name or its title. A file that declares a `type` is a card whatever it is called."""
    opening = text[:300].lstrip().partition("\n")[0]
    has_phases = "trace" in f"{posixpath.basename(path)} {opening}".lower() and len(_PHASE_HEADING.findall(text)) > 1
    return (
        bool(_TRACE_NAME.fullmatch(posixpath.basename(path)) or _TRACE_TITLE.match(text) or has_phases)
        and "type" not in frontmatter.read(text)[0]
    )


class Traces:
    def __init__(self, library: Library) -> None:
        revisions = Journal(library.folder).revisions()
        self._library = library
        self._written: dict[str, Card] = {}  # by this batch, and so not yet searchable
        # History names each lesson that was ever filed, so one whose card was deleted or rewritten does not come back.
        self._filed = {key: one.card_id for one in revisions for key in re.findall(r"\(lesson (\w+)\)", one.reason)}
        self._had_a_card = {revision.card_id for revision in revisions}

    def steps(self, path: str, text: str) -> Iterator[Step]:
        """Nothing past this point has seen the text before redaction."""
        path, text = redact(path), redact(outline.cleaned(text))
        statements = outline.statements(text)
        if len(statements) > MAX_STATEMENTS:
            raise RefusedError(
                _("the trace has more than %s paragraphs, bullets and table cells") % f"{MAX_STATEMENTS:,}"
            )
        lessons, origin = find_lessons(statements), origin_of(path, text, statements)
        if not lessons:
            yield Step(
                Item(path, "unchanged", cause=_("read as a trace; it has no failure with a fix or a quoted error"))
            )
        for lesson in lessons:
            yield self._remembered(path, draft_of(lesson, origin))

    def _remembered(self, path: str, draft: Draft) -> Step:
        key = draft.task["lesson"]
        if key in self._filed:
            return Step(Item(path, "unchanged", self._filed[key]))
        item, change = self._step(path, draft)
        if not change:
            return Step(item)
        self._filed[key] = change.card_id
        self._written[change.card_id] = cards.parse(change.card_id, str(change.text))
        return Step(item, change._replace(reason=f"From the trace of {draft.task['op']} (lesson {key})"))

    def _step(self, path: str, draft: Draft) -> Step:
        new = cards.parse(draft.id, draft.text)
        score, twin = max(
            ((_likeness(new, card), card) for card in self._candidates(new)), key=lambda pair: pair[0], default=(0, new)
        )
        if score >= _CERTAIN:
            return self._join(path, draft, twin)
        if draft.id in self._had_a_card:
            return Step(Item(path, "unchanged", draft.id, _("the card for this lesson was deleted or rewritten here")))
        if score >= _LIKELY and twin.status != "deprecated":
            text = proposals.edited(draft.text, {"duplicate_of": twin.id})
            return Step(
                Item(path, "proposed", draft.id, _("offered as a merge with %s") % twin.id), Change(draft.id, text, "")
            )
        return Step(Item(path, "added", draft.id), Change(draft.id, draft.text, ""))

    def _join(self, path: str, draft: Draft, twin: Card) -> Step:
        card = (self._read(twin.replaced_by) if twin.replaced_by else None) or twin
        if card.status == "deprecated":
            return Step(Item(path, "unchanged", card.id, _("this lesson was retired or rejected here, and stays so")))
        if draft.task["lesson"] in card.text:
            return Step(Item(path, "unchanged", card.id))
        text = checked(_extended(card, draft))
        if (card.status, card.trust, card.generated_by) == ("draft", "unverified", AUTHOR):
            return Step(
                Item(path, "updated", card.id, _("the draft has this lesson already, and gains the evidence")),
                Change(card.id, text, ""),
            )
        return propose(
            self._library, path, card.id, text, _("more evidence for %s, which only a curator changes") % card.id
        )

    def _candidates(self, new: Card) -> list[Card]:
        snapshot, terms = self._library.snapshot(), glossary.load(self._library.bundle)
        queries = filter(None, [" ".join(new.aliases), f"{new.title} {_substance(new)}"[:400]])
        found = [match for query in queries for match in ranking.rank(snapshot, terms, query, _is_card, 5).matches]
        ids = [new.id, *(match.entry.id for match in found), *self._written]
        return [card for card in map(self._read, dict.fromkeys(ids)) if card and not card.amends]

    def _read(self, card_id: str) -> Card | None:
        with suppress(CardError):
            return self._written.get(card_id) or self._library.bundle.read(card_id)
        return None


def _likeness(new: Card, other: Card) -> float:
    if new.id == other.id:
        return 1 + _SAME_ERROR
    shares_error = bool(_signatures(new) & _signatures(other))
    return max(likeness(_substance(new), _substance(other)) + _SAME_ERROR * shares_error, _LIKELY * shares_error)


def _signatures(card: Card) -> set[str]:
    """Its error strings without the sizes and line numbers that change from run to run."""
    return {re.sub(r"\b\d{1,5}\b|\W", "", alias.lower()) for alias in card.aliases} - {""}


def _is_card(entry: Entry) -> bool:
    return not (entry.problem or entry.amends or entry.id.startswith(f"{glossary.FOLDER}/"))


def _substance(card: Card) -> str:
    """The cause and the fix, without what every card of its kind says."""
    parts = [sections.section(card.body, heading) for heading in ("Cause", "Fix", "根因", "正确做法", "解决配方")]
    return " ".join(filter(None, parts)) or f"{card.title} {card.description}"


def _extended(card: Card, draft: Draft) -> str:
    """Only adds, so whatever a person wrote on the card stays."""
    source, body = frontmatter.split(card.text)
    fields = frontmatter.editable(source)
    additions = {"source_tasks": draft.task, "sources": draft.source}
    lists = {key: fields.get(key) or [] for key in additions}
    changes = {key: [*(old if isinstance(old, list) else [old]), additions[key]] for key, old in lists.items()}
    return frontmatter.write(source, changes, sections.update_list(body, "Evidence", [], [draft.evidence]))
