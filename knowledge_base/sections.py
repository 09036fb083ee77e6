"""The headings of a Markdown body, and reading or editing the text under one."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

# Code blocks are matched too, so that a comment inside one is not taken for a heading.
_CODE_OR_HEADING = re.compile(
    r"^[ \t]*(?P<fence>```+|~~~+)[^`\n]*$(?s:.*?)(?:^[ \t]*(?P=fence)|\Z)|^(?P<level>#{1,6})[ \t]+(?P<title>.+)",
    re.MULTILINE,
)


class Heading(NamedTuple):
    level: int
    title: str
    start: int
    end: int


def headings(body: str) -> Iterator[Heading]:
    for match in _CODE_OR_HEADING.finditer(body):
        if match["level"]:
            yield Heading(len(match["level"]), match["title"].strip(), *match.span())


def without_code(body: str) -> str:
    return _CODE_OR_HEADING.sub(lambda match: match[0] if match["level"] else "", body)


def section(body: str, title: str) -> str:
    """The text under a heading, with its subsections; empty if there is no such heading."""
    remaining = headings(body)
    heading = _find(remaining, title)
    if not heading:
        return ""
    end = next((other.start for other in remaining if other.level <= heading.level), len(body))
    return body[heading.end : end].strip()


def append(body: str, title: str, text: str) -> str:
    """Add a block at the end of the section under a heading, which is added too if it is missing."""
    remaining = headings(body)
    if not (heading := _find(remaining, title)):
        return f"{body.rstrip()}\n\n## {title}\n\n{text}\n"
    end = next((other.start for other in remaining if other.level <= heading.level), len(body))
    return f"{body[:end].rstrip()}\n\n{text}\n\n{body[end:]}"


def update_list(body: str, title: str, old: Sequence[str], new: Sequence[str]) -> str:
    """Turn the list `old` under a heading into `new`, adding at the top.

    Only lines that still read exactly as in `old` are removed, so whatever a person added or reworded stays.
    """
    dropped = set(old) - set(new)
    body = "\n".join(line for line in body.split("\n") if line not in dropped)
    added = "".join(f"{line}\n" for line in new if line not in old)
    if not added:
        return body
    heading = _find(headings(body), title)
    if not heading:
        return f"{body.rstrip()}\n\n## {title}\n\n{added}"
    rest = body[heading.end :].lstrip("\n")
    gap = "\n" if rest and not rest.startswith(("- ", "* ")) else ""
    return f"{body[: heading.end]}\n\n{added}{gap}{rest}"


def _find(candidates: Iterator[Heading], title: str) -> Heading | None:
    return next((heading for heading in candidates if heading.title.casefold() == title.casefold()), None)


def fenced(text: str, language: str = "text") -> str:
    """In a fence that nothing in the text can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"
