"""The line of a task that best shows why a search found it."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Annotated, NamedTuple

from msgspec import Meta, Struct

from knowledge_base import snippets
from webapp.archive import index
from webapp.archive.models import ArchivedTask


class Passage(Struct, frozen=True):
    file: str
    line: int
    text: str
    highlights: Annotated[list[snippets.Span], Meta(description="Start and end, in characters of the text.")]


class _Line(NamedTuple):
    worth: float
    file: str
    number: int
    text: str


def best(task: ArchivedTask, pattern: snippets.Pattern) -> Passage | None:
    """None if only its name or its facets matched."""
    if not (line := max(_lines(task, pattern), key=lambda line: line.worth, default=None)):
        return None
    text = snippets.excerpt(" ".join(line.text.split()), pattern)
    return Passage(line.file, line.number, text, snippets.highlights(text, pattern))


def _lines(task: ArchivedTask, pattern: snippets.Pattern) -> Iterator[_Line]:
    """Files are read only until each word of the query has been seen, since a page does this for 25 tasks."""
    unseen = set(range(len(pattern.worths)))
    for file in index.searched_files(task):
        text, concepts = file.text().replace("\r\n", "\n").replace("\r", "\n"), defaultdict(set)
        for place in pattern.places(text):
            concepts[text.rfind("\n", 0, place.start) + 1].add(place.concept)
            unseen.discard(place.concept)
        for start, found in concepts.items():
            worth = sum(pattern.worths[concept] for concept in sorted(found))
            yield _Line(worth, file.name, text.count("\n", 0, start) + 1, text[start:].partition("\n")[0])
        if not unseen:
            return
