"""Runs an RE2 expression over the texts in the index. RE2 does not backtrack, so no pattern can run away."""

import re
import time
from bisect import bisect_right
from collections.abc import Iterator
from typing import Any

import numpy as np
import re2
from django.utils.translation import gettext as _
from msgspec import Struct

from knowledge_base.catalog import Entry
from knowledge_base.errors import QueryError
from knowledge_base.segments import Array, Segment
from knowledge_base.snippets import Span

# One call to RE2 costs at worst the pattern's size times the text's, so that is limited and the clock is read between.
_MAX_PROGRAM_SIZE = 5000
_MAX_COST = _MAX_PROGRAM_SIZE * 2**14
_OVERLAP_BYTES = 2**12
# These can tell one long text from the cards that it is made of.
_SEES_FILE_ENDS = re.compile(r"\\[AzC]|\(\?\w*-")


class Hit(Struct, gc=False):
    entry: Entry
    segment: Segment
    place: int
    span: Span  # of the card's first match


class Scanner:
    def __init__(self, pattern: str, match_case: bool, seconds: float) -> None:
        self._expression = _compile(pattern, match_case)
        self._block = _MAX_COST // self._expression.programsize
        self._one_by_one = bool(_SEES_FILE_ENDS.search(pattern))
        self.deadline = time.monotonic() + seconds
        self.searched = 0

    def hits(self, segment: Segment, admitted: Array) -> Iterator[Hit]:
        """The admitted cards that have a match. A call to RE2 costs more than a card's text, so one covers many."""
        starts = segment.arrays.text_starts.tolist()
        for first, last in self._stretches(admitted):
            text, base, following = segment.text(first, last), starts[first], first
            while following <= last and (span := self.find(text, starts[following] - base)):
                place = bisect_right(starts, base + span[0], following) - 1
                shift = starts[place] - base
                yield Hit(segment.entries[place], segment, place, (span[0] - shift, span[1] - shift))
                self.searched += place + 1 - following
                following = place + 1
            self.searched += last + 1 - following

    def find(self, text: bytes | memoryview, position: int = 0) -> Span | None:
        """Raises TimeoutError after the deadline."""
        while position < len(text):
            if time.monotonic() > self.deadline:
                raise TimeoutError
            end = position + self._block
            if match := self._expression.search(text, position, end):
                return match.span()
            position = end if end >= len(text) else end - _OVERLAP_BYTES
        return None

    def _stretches(self, admitted: Array) -> Iterator[tuple[int, int]]:
        if self._one_by_one:
            return ((place, place) for place in np.flatnonzero(admitted).tolist())
        edges = np.flatnonzero(np.diff(admitted, prepend=False, append=False))
        return zip(edges[::2].tolist(), (edges[1::2] - 1).tolist(), strict=True)


def _compile(pattern: str, match_case: bool) -> Any:
    options = re2.Options()
    options.case_sensitive = match_case
    options.never_nl = options.never_capture = True
    options.log_errors = False
    try:
        re2.compile(pattern.encode(), options)  # alone first, so that an error quotes only what was typed
        expression = re2.compile(f"(?m){pattern}".encode(), options)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace")
        raise QueryError(_("`pattern` is not an RE2 expression: %s. For plain text, set `literal`.") % cause) from None
    if expression.programsize > _MAX_PROGRAM_SIZE:
        raise QueryError(_("`pattern` is too large once its repetitions are written out. Use smaller counts."))
    return expression
