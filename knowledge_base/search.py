"""Searching and browsing the cards. Pages, REST and the command line all come through here."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from knowledge_base import glossary, ranking, snippets
from knowledge_base.cards import Status, Trust
from knowledge_base.catalog import Entry
from knowledge_base.errors import CardError, QueryError
from knowledge_base.library import Library


class Query(Struct, frozen=True):
    q: Annotated[str, Meta(max_length=10_000, description="Plain text. Leave it out to list every card.")] = ""
    k: Annotated[int, Meta(ge=1, le=100, description="How many results to return.")] = 10
    offset: Annotated[int, Meta(ge=0, le=10**9, description="How many results to skip.")] = 0
    type: Annotated[str, Meta(description="Only cards of this type.")] = ""
    tag: Annotated[str, Meta(description="Only cards with this tag.")] = ""
    status: Annotated[
        Literal["", Status], Meta(description="Only cards with this status, even retired ones and proposed changes.")
    ] = ""

    def admits(self, entry: Entry) -> bool:
        return (
            (entry.status == self.status and not entry.problem if self.status else entry.in_use)
            and (not self.type or entry.type.casefold() == self.type.casefold())
            and (not self.tag or self.tag.casefold() in entry.tags)
        )


class Hit(Struct, frozen=True):
    id: str
    title: str
    snippet: str
    highlights: Annotated[list[snippets.Span], Meta(description="Start and end, in characters of the snippet.")]
    score: float
    status: Status
    trust: Trust
    type: str
    tags: list[str]


class Results(Struct, frozen=True):
    total: int
    confident: Annotated[bool, Meta(description="False when no card has enough of the query.")]
    results: list[Hit]


def parse_query(parameters: Mapping[str, Any]) -> Query:
    """A query from a URL's or a command's parameters. Those that are blank keep their defaults."""
    given = {name: parameters[name] for name in Query.__struct_fields__ if parameters.get(name) not in (None, "")}
    try:
        return msgspec.convert(given, Query, strict=False)
    except msgspec.ValidationError as error:
        raise QueryError(str(error).replace("at `$.", "for `")) from None


def search(library: Library, query: Query) -> Results:
    found = ranking.rank(
        library.snapshot(), glossary.load(library.bundle), query.q, query.admits, query.offset + query.k
    )
    hits = [_hit(library, entry, score, found.pattern) for entry, score in found.matches[query.offset :]]
    return Results(found.total, found.confident, hits)


def _hit(library: Library, entry: Entry, score: float, pattern: snippets.Pattern) -> Hit:
    text = entry.description
    if score or not text:
        try:
            text = f"{text} {snippets.plain(library.bundle.read(entry.id).body)}".strip()
        except CardError:  # it changed on disk a moment ago
            text = entry.description
    snippet = snippets.excerpt(text, pattern)
    return Hit(
        id=entry.id,
        title=entry.title,
        snippet=snippet,
        highlights=snippets.highlights(snippet, pattern),
        score=round(score, 3),
        status=entry.status,
        trust=entry.trust,
        type=entry.type,
        tags=list(entry.tags),
    )
