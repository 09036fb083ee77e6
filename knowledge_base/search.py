"""`search`: a page of the cards that match some words, or of all cards if there are none."""

from contextlib import suppress
from typing import Annotated

from msgspec import Meta, Struct

from knowledge_base import frontmatter, glossary, ranking, replacements, snippets
from knowledge_base.cards import Status, Trust
from knowledge_base.errors import CardError
from knowledge_base.filters import IN_USE, Filters, StatusFilter
from knowledge_base.library import Library


class Query(Filters, frozen=True):
    q: Annotated[str, Meta(max_length=10_000, description="Plain text. Leave it out to list every card.")] = ""
    k: Annotated[int, Meta(ge=1, le=100, description="How many results to return.")] = 10
    offset: Annotated[int, Meta(ge=0, le=10**9, description="How many results to skip.")] = 0
    status: StatusFilter = IN_USE


class Hit(Struct, frozen=True):
    id: str
    title: str
    snippet: str
    highlights: Annotated[list[snippets.Span], Meta(description="Start and end, in characters of the snippet.")]
    title_highlights: list[snippets.Span]
    score: float
    status: Status
    trust: Trust
    disputes: Annotated[list[str], Meta(description="How a device contradicted what it rests on. Usually empty.")]
    type: str
    tags: list[str]


class Replaced(Struct, frozen=True):
    id: str
    title: str
    replaced_by: Annotated[str, Meta(description="The card in use at the end of the chain of replacements.")]
    replacement_title: str


class Results(Struct, frozen=True):
    total: int
    confident: Annotated[bool, Meta(description="False when no card fits the query.")]
    results: list[Hit]
    replaced: Annotated[list[Replaced], Meta(description="Retired cards that fit the query.")] = []


def search(library: Library, query: Query) -> Results:
    snapshot, words = library.snapshot(), glossary.load(library.bundle)
    selection = query.selection(snapshot, query.status)
    found = ranking.rank(snapshot, words, query.q, selection, query.offset + query.k)
    retired = [] if query.offset else replacements.landed_on(snapshot, words, query.q, selection, found)
    return Results(
        total=found.total,
        confident=found.confident,
        results=[_hit(library, match, found.pattern) for match in found.matches[query.offset :]],
        replaced=[Replaced(old.id, old.title, new.id, new.title) for old, new in retired],
    )


def _hit(library: Library, match: ranking.Match, pattern: snippets.Pattern) -> Hit:
    entry = match.entry
    text = entry.description
    if match.score or not text:
        with suppress(CardError):  # it changed on disk a moment ago
            _, body = frontmatter.split(library.bundle.read_text(entry.id))
            text = f"{text} {snippets.plain(body)}".strip()
    snippet = snippets.excerpt(text, pattern)
    return Hit(
        id=entry.id,
        title=entry.title,
        snippet=snippet,
        highlights=snippets.highlights(snippet, pattern),
        title_highlights=snippets.highlights(entry.title, pattern),
        score=round(match.score, 3),
        status=entry.status,
        trust=entry.trust,
        disputes=list(entry.disputes),
        type=entry.type,
        tags=list(entry.tags),
    )
