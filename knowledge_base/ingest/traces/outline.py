"""A trace's Markdown as a flat list of statements, each knowing the headings and bullets above it."""

import re
import textwrap
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field

_LONGEST = 1500  # characters; the rest of a longer one is not read

_INVISIBLE = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f\u200b\ufeff]")
_HEADING = re.compile(r"(#{1,6})\s+(.*)")
_BULLET = re.compile(r"(?:[-*+•]\s+|\d{1,2}(?:[.)]\s+|、))(.*)")
_FENCE = re.compile(r"```+|~~~+")
_LABELLED = re.compile(
    r"((?:[^:：`。，,(（]|[(（][^()（）]{0,40}[)）]){1,48}?)\s*(?:：|:(?![:/\w])|:(?=[^\x00-\x7f])|\s[—–]+\s)\s*(.*)",
    re.DOTALL,
)
_BOLD_LABEL = re.compile(r"^\*\*([^*]{1,30}?)[.。]?\*\*(?=\s|$)(?<=[.。]\*\*)")
_BOLD = re.compile(r"(`[^`]*`)|\*\*(?=\S)(.+?)(?<=\S)\*\*")
_TABLE_RULE = re.compile(r"\|?[\s:|-]*-[\s:|-]*")
_PARAGRAPH, _FIRST_BULLET = 7, 8  # depths, below the six levels of heading


@dataclass(eq=False)
class Statement:
    line: int
    depth: int
    text: str
    parent: "Statement | None"
    code: list[str] = field(default_factory=list)  # the fenced blocks that follow it

    @property
    def is_heading(self) -> bool:
        return self.depth < _PARAGRAPH

    @property
    def label(self) -> str:
        """What stands before the colon. A heading without one is all label."""
        found = _LABELLED.fullmatch(self.text)
        return found[1] if found else self.text if self.is_heading else ""

    @property
    def value(self) -> str:
        found = _LABELLED.fullmatch(self.text)
        return found[2] if found else "" if self.is_heading else self.text

    def lineage(self) -> Iterator["Statement"]:
        """Itself, and then everything that it stands under."""
        statement: Statement | None = self
        while statement:
            yield statement
            statement = statement.parent


def cleaned(text: str) -> str:
    """Without what comes along when text is pasted from a terminal or a web page."""
    return _INVISIBLE.sub("", unicodedata.normalize("NFC", text)).replace("\xa0", " ")


def statements(text: str) -> list[Statement]:
    reader = _Reader()
    lines = enumerate(text.expandtabs(4).split("\n"), start=1)
    for number, line in lines:
        if fence := _FENCE.match(line.strip()):
            reader.add_code(number, _until(fence[0], lines))
        else:
            reader.add_line(number, line[:_LONGEST])
    return reader.found


def _until(fence: str, lines: Iterator[tuple[int, str]]) -> str:
    inside = []
    for _, line in lines:
        if line.strip().startswith(fence):
            break
        inside.append(line.rstrip())
    return textwrap.dedent("\n".join(inside)).strip()


class _Reader:
    def __init__(self) -> None:
        self.found: list[Statement] = []
        self._continues = False  # whether a plain line belongs to the statement above
        self._columns: list[str] = []

    def add_code(self, number: int, code: str) -> None:
        if not self.found or self.found[-1].is_heading:
            self._add(number, _PARAGRAPH, "")
        self.found[-1].code.append(code)
        self._continues = False

    def add_line(self, number: int, line: str) -> None:
        if line.startswith("    ") and not self._continues and self.found and self.found[-1].depth == _PARAGRAPH:
            code = self.found[-1].code  # an indented block
            code[-1:] = ["\n".join([*code[-1:], line[4:]])]
            return
        plain = _plain(line.strip().lstrip("> "))
        indent = len(line) - len(line.lstrip())
        if plain.startswith("|"):
            self._add_row(number, plain)
            return
        self._columns = []
        if not plain.strip("-*_= "):
            self._continues = False
        elif heading := _HEADING.fullmatch(plain):
            self._add(
                number,
                len(heading[1]),
                re.sub(r"^(?:\d+(?:\.\d+)*[.、]?\s+|[一二三四五六七八九十]、|\W+\s)", "", heading[2]),
            )
        elif bullet := _BULLET.fullmatch(plain):
            self._add(number, _FIRST_BULLET + min(indent, 40), bullet[1])
        elif self._continues and (indent or not _LABELLED.fullmatch(plain)):
            self.found[-1].text = f"{self.found[-1].text} {plain}"[:_LONGEST]
        else:
            self._add(number, _FIRST_BULLET + min(indent, 40) if indent else _PARAGRAPH, plain)

    def _add_row(self, number: int, row: str) -> None:
        """A row reads as a bullet with a labelled bullet under it for each cell."""
        cells = [cell.strip() for cell in re.split(r"(?<!\\)\|", row.strip("|"))]
        if not self._columns:
            self._columns = cells
        elif not _TABLE_RULE.fullmatch(row):
            self._add(number, _FIRST_BULLET, "row:")
            for column, cell in zip(self._columns, cells, strict=False):
                self._add(number, _FIRST_BULLET + 1, f"{column}: {cell}")
        self._continues = False

    def _add(self, number: int, depth: int, text: str) -> None:
        above = self.found[-1].lineage() if self.found else ()
        statement = Statement(number, depth, text, next((other for other in above if other.depth < depth), None))
        self.found.append(statement)
        self._continues = not statement.is_heading


def _plain(line: str) -> str:
    return _BOLD.sub(lambda match: match[1] or match[2], _BOLD_LABEL.sub(r"\1:", line))
