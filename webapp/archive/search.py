"""Browsing and searching the archive. The pages, REST, MCP and the command all come here."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated

import numpy as np
from msgspec import Meta, Struct, structs

from generator import contract
from knowledge_base import glossary, ranking, snippets
from knowledge_base.catalog import Entry
from knowledge_base.index import Snapshot
from knowledge_base.library import live_library
from webapp.archive import documents, index, passages
from webapp.archive.models import ArchivedTask
from webapp.archive.records import Origin

PAGE_SIZE = 25


class Query(Struct, frozen=True):
    q: Annotated[str, Meta(max_length=500, description="English, Chinese, or identifiers whole or in part.")] = ""
    operator: Annotated[str, Meta(max_length=100, description="Such as softmax, gelu or matmul.")] = ""
    family: contract.Family | None = None
    paradigm: contract.Paradigm | None = None
    target: Annotated[str, Meta(max_length=100, description="Such as ascend950 or ascend910b.")] = ""
    origin: Origin | None = None
    withdrawn: Annotated[bool, Meta(description="List the withdrawn tasks instead of the others.")] = False
    page: Annotated[int, Meta(ge=1, le=100_000, description=f"Each has {PAGE_SIZE} tasks.")] = 1


class Hit(documents.Summary, frozen=True, kw_only=True):
    passage: Annotated[passages.Passage | None, Meta(description="The line that best matches `q`.")]


class Results(Struct, frozen=True):
    count: int
    page: int
    pages: int
    results: list[Hit]


@dataclass(frozen=True)
class _Admits:
    """Equal for equal filters, so that the index remembers which tasks pass."""

    facets: frozenset[str]
    operator: frozenset[str]  # any one of these
    withdrawn: bool
    withdrawn_ids: frozenset[str]

    def __call__(self, entry: Entry) -> bool:
        if self.operator and self.operator.isdisjoint(entry.tags):
            return False
        return self.facets.issubset(entry.tags) and (entry.id in self.withdrawn_ids) == self.withdrawn


def search(query: Query) -> Results:
    """Best first for a text, and otherwise newest first."""
    snapshot, admits, end = index.current(), _admits(query), query.page * PAGE_SIZE
    pattern = None
    if query.q.strip() and snapshot.size:
        found = ranking.rank(snapshot, glossary.load(live_library().bundle), query.q, admits, end)
        count, ids = found.total, [match.entry.id for match in found.matches[end - PAGE_SIZE :]]
        pattern = found.pattern
    else:
        numbers = np.flatnonzero(snapshot.live & snapshot.column(admits).astype(bool))
        newest = numbers[np.argsort(-snapshot.column(_added)[numbers].astype(np.int64), kind="stable")]
        count, ids = len(numbers), [snapshot.entries[number].id for number in newest[end - PAGE_SIZE : end].tolist()]
    tasks = ArchivedTask.objects.in_bulk(ids)
    return Results(count, query.page, -(-count // PAGE_SIZE), [_hit(tasks[task_id], pattern) for task_id in ids])


def _hit(task: ArchivedTask, pattern: snippets.Pattern | None) -> Hit:
    return Hit(**structs.asdict(documents.summary(task)), passage=passages.best(task, pattern) if pattern else None)


def values_of(kind: str) -> list[str]:
    """The operators, paradigms or targets that some task has, in alphabetical order."""
    prefix = index.facet_term(kind, "")
    return [term.removeprefix(prefix) for term in _facet_terms(index.current()) if term.startswith(prefix)]


def _admits(query: Query) -> _Admits:
    asked = {
        "family": query.family,
        "paradigm": query.paradigm,
        "target": query.target.strip().lower(),
        "origin": query.origin,
    }
    facets = frozenset(index.facet_term(kind, value) for kind, value in asked.items() if value)
    operator = query.operator.strip().rpartition(".")[2]
    terms = index.operator_terms(operator) if operator else frozenset()
    return _Admits(facets, terms, query.withdrawn, index.withdrawn_ids())


def _added(entry: Entry) -> int:
    return entry.stamp[0]


@lru_cache(maxsize=1)
def _facet_terms(snapshot: Snapshot) -> list[str]:
    return sorted({tag for entry in snapshot.entries.values() for tag in entry.tags})
