"""What pages, REST, MCP and the command line all call: each verb on the live library, with its use recorded."""

from typing import Annotated, NamedTuple

from msgspec import Meta, Struct

from knowledge_base import usage
from knowledge_base.briefing import Briefing, Task, brief
from knowledge_base.clues import clues_in
from knowledge_base.discovery import Holdings, Survey
from knowledge_base.discovery import discover as _discover
from knowledge_base.grep import Matches, Pattern
from knowledge_base.grep import grep as _grep
from knowledge_base.library import live_library
from knowledge_base.neighbors import Around, Neighborhood
from knowledge_base.neighbors import neighbors as _neighbors
from knowledge_base.reading import CardId, Part, Reading, read
from knowledge_base.search import Query, Results
from knowledge_base.search import search as _search


class Caller(NamedTuple):
    via: str  # page, api, mcp or command
    name: str = ""


class Feedback(Struct, frozen=True):
    id: CardId
    helped: Annotated[bool, Meta(description="Whether the card helped.")]
    note: Annotated[
        str, Meta(max_length=usage.MAX_NOTE_CHARACTERS, description="What was wrong or missing, for the curators.")
    ] = ""


class Recorded(Struct, frozen=True):
    id: str
    helped: bool


def search(query: Query, caller: Caller) -> Results:
    """Find cards, best first, by a question, an identifier or an error message, in English or Chinese.

    When `confident` is false nothing fits, and the results only share some words with the query.
    `replaced` names retired cards that match, each with the card to read instead.
    """
    found = _search(live_library(), query)
    usage.searched(query, found, typist=caller.name if caller.via == "page" else "")
    return found


def preflight(task: Task, caller: Caller) -> Briefing:
    """The few cards to read first, and their fixes. Ask before writing a kernel, and again after each failure.

    Give the task in words, the source of a model.py, or the error log as it is. The answer fits in `budget` bytes.
    When `confident` is false nothing is known, and rewording is unlikely to help.
    """
    briefing = brief(live_library(), task)
    usage.used([card.id for card in briefing.cards], caller.via)
    if not briefing.confident:
        from knowledge_base.ingest.redaction import redact  # a search does not need its patterns compiled

        # Redacted whole, because the line that names a secret may not be among the errors that repeat it.
        usage.searched(Query(clues_in(redact(task.task)).queries[0]), Results(0, False, []))
    return briefing


def get(part: Part, caller: Caller) -> Reading:
    """Read a card by its id: the whole file, or the section under one heading.

    If `next_offset` is not null, ask again with it as `offset`. If `replaced_by` is set, read that card instead.
    """
    reading = read(live_library(), part)
    if not part.offset:
        usage.used([reading.id], caller.via)
    return reading


def neighbors(around: Around, caller: Caller) -> Neighborhood:
    """The cards around one: its replacement, its links in both directions, then those on the same subject."""
    return _neighbors(live_library(), around)


def grep(pattern: Pattern, caller: Caller) -> Matches:
    """Find the lines that match a regular expression. Use it for exact code or punctuation, which search ignores.

    Cards with a match in the title, or with many matches, come first. It stops after two seconds.
    """
    return _grep(live_library(), pattern)


def discover(survey: Survey, caller: Caller) -> Holdings:
    """Count the cards by status, type, tag, platform, CANN version and folder. These are the filters' values."""
    return _discover(live_library(), survey)


def feedback(report: Feedback, caller: Caller) -> Recorded:
    """Say whether a card helped, once you have tried what it says. Curators use this to correct and retire cards."""
    card = live_library().get(report.id)
    usage.feedback(card.id, report.helped, report.note, caller.name)
    return Recorded(card.id, report.helped)
