"""A Markdown document as sections of prose and fenced code, which is what a reader of the rendered page sees."""

import re
from dataclasses import dataclass, field
from itertools import pairwise

from markdown_it import MarkdownIt

from generator.gates.listings import Listing

MAX_CHARACTERS = 2**19
# Only blocks are parsed. Quotes, lists and link definitions are left as prose, since their rules rescan the text.
_BLOCKS = MarkdownIt("zero").enable(["heading", "lheading", "fence"]).disable(["inline", "text_join"])
_HIDDEN = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)


@dataclass
class Section:
    """Its prose and listings include those of its subsections."""

    heading: str
    level: int
    prose: list[str] = field(default_factory=list)
    listings: list[Listing] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "\n".join([*self.prose, *(listing.code for listing in self.listings)])


class Document:
    def __init__(self, text: str) -> None:
        self.lines: list[tuple[int, str]] = []  # of headings and prose, with their numbers
        self.listings: list[Listing] = []
        self._sections: list[Section] = []
        self._open: list[Section] = []
        visible = _HIDDEN.sub(lambda comment: "\n" * comment[0].count("\n"), text[:MAX_CHARACTERS])
        tokens = _BLOCKS.parse(visible)
        for token, following in pairwise([*tokens, *tokens[-1:]]):
            number = token.map[0] + 1 if token.map else 0
            if token.type == "heading_open":
                self._start(Section(following.content, int(token.tag[1])))
            elif token.type == "paragraph_open":
                for section in self._open:
                    section.prose.append(following.content)
            elif token.type == "inline":
                self.lines += enumerate(token.content.split("\n"), number)
            elif token.type == "fence":
                self._add(Listing(token.info, token.content, number))

    @property
    def sections(self) -> list[Section]:
        """The title is none, or an operator's name would stand for a topic."""
        titled = [section.level for section in self._sections].count(1) == 1 and self._sections[0].level == 1
        return self._sections[titled:]

    def _start(self, section: Section) -> None:
        self._open = [*(outer for outer in self._open if outer.level < section.level), section]
        self._sections.append(section)

    def _add(self, listing: Listing) -> None:
        self.listings.append(listing)
        for section in self._open:
            section.listings.append(listing)
