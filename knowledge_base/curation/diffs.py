"""Comparing texts line by line, and combining two changes to the same text."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import groupby, islice
from operator import itemgetter
from typing import Literal, NamedTuple

_CONTEXT_LINES = 3
_LONGEST_MARKED_LINE = 1000
_WORD = re.compile(r"\w+|.", re.ASCII)

Piece = tuple[str, bool]  # part of a line, and whether it is the part that changed


class Line(NamedTuple):
    kind: Literal["same", "removed", "added"]
    number: int  # in the old text for a removed line, else in the new
    pieces: list[Piece]


class _Edit(NamedTuple):
    start: int
    end: int
    lines: list[str]


def hunks(old: str, new: str, limit: int | None = None) -> list[list[Line]]:
    """Each group of changed lines with a few around it, up to `limit` lines. There are none for equal texts."""
    before, after = old.splitlines(), new.splitlines()
    groups = enumerate(SequenceMatcher(None, before, after).get_grouped_opcodes(_CONTEXT_LINES))
    lines = ((n, line) for n, group in groups for tag, *span in group for line in _lines(tag, before, after, *span))
    return [[line for _, line in hunk] for _, hunk in groupby(islice(lines, limit), key=itemgetter(0))]


def combine(base: str, current: str, proposed: str) -> tuple[str, bool]:
    """Both changes to `base`, and whether they agree. Where they do not, both are given between git's markers."""
    lines = _split(base)
    sides = _edits(lines, _split(current)), _edits(lines, _split(proposed))
    result, position, clean = "", 0, True
    for start, end in _regions(sides[0] + sides[1]):
        ours, theirs = (_applied(lines, edits, start, end) for edits in sides)
        original = "".join(lines[start:end])
        if original not in (ours, theirs) and ours != theirs:
            ours, clean = f"<<<<<<< the card now\n{ours}=======\n{theirs}>>>>>>> the proposal\n", False
        result += "".join(lines[position:start]) + (theirs if ours == original else ours)
        position = end
    return result + "".join(lines[position:]), clean


def _lines(tag: str, before: list[str], after: list[str], *span: int) -> Iterator[Line]:
    old_start, old_end, new_start, new_end = span
    old, new = before[old_start:old_end], after[new_start:new_end]
    if tag == "equal":
        yield from (Line("same", number, [(line, False)]) for number, line in enumerate(new, new_start + 1))
        return
    paired = len(old) == len(new)
    for index, line in enumerate(old):
        yield Line("removed", old_start + index + 1, _pieces(line, new[index] if paired else ""))
    for index, line in enumerate(new):
        yield Line("added", new_start + index + 1, _pieces(line, old[index] if paired else ""))


def _pieces(line: str, other: str) -> list[Piece]:
    if not other or max(len(line), len(other)) > _LONGEST_MARKED_LINE:
        return [(line, False)]
    words = _WORD.findall(line)
    steps = SequenceMatcher(None, words, _WORD.findall(other)).get_opcodes()
    return [("".join(words[start:end]), tag != "equal") for tag, start, end, *_ in steps if end > start]


def _split(text: str) -> list[str]:
    return [f"{line}\n" for line in text.removesuffix("\n").split("\n")]


def _edits(base: list[str], changed: list[str]) -> list[_Edit]:
    steps = SequenceMatcher(None, base, changed).get_opcodes()
    return [_Edit(start, end, changed[first:last]) for tag, start, end, first, last in steps if tag != "equal"]


def _regions(edits: list[_Edit]) -> list[tuple[int, int]]:
    """Edits that overlap or touch form one region."""
    regions: list[tuple[int, int]] = []
    for start, end, _ in sorted(edits):
        if regions and start <= regions[-1][1]:
            regions[-1] = regions[-1][0], max(end, regions[-1][1])
        else:
            regions.append((start, end))
    return regions


def _applied(base: list[str], edits: list[_Edit], start: int, end: int) -> str:
    region = base[start:end]
    for edit in reversed(edits):
        if start <= edit.start and edit.end <= end:
            region[edit.start - start : edit.end - start] = edit.lines
    return "".join(region)
