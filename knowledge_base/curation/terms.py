"""The glossary's cards, as a curator looks through them."""

from contextlib import suppress
from typing import NamedTuple

from knowledge_base import glossary
from knowledge_base.cards import Card
from knowledge_base.errors import CardError
from knowledge_base.library import Library


class Topic(NamedTuple):
    card: Card
    lines: list[tuple[int, glossary.Group]]  # each with its number in the file
    problems: list[str]


def topics(library: Library, text: str = "") -> list[Topic]:
    """With `text`, only the lines that have it in a term."""
    found, wanted = [], text.strip().casefold()
    for card_id in sorted(library.bundle.scan(glossary.FOLDER)):
        with suppress(CardError):  # lint names it
            card = library.bundle.read(card_id)
            lines = [line for line in glossary.bullets(card) if wanted in "\n".join(line[1]).casefold()]
            if glossary.is_glossary(card) and not card.amends and (lines or not wanted):
                found.append(Topic(card, lines, glossary.problems(card)))
    return found
