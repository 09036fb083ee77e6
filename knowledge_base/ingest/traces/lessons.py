"""A trace's lessons: the failures worth a card, each once, with the notes written about it in hindsight."""

import math
from collections.abc import Iterable, Iterator
from functools import lru_cache

from django.utils.translation import gettext as _

from knowledge_base import tokens
from knowledge_base.ingest.sources import RefusedError
from knowledge_base.ingest.traces import cues
from knowledge_base.ingest.traces.clauses import (
    clauses,
    in_order,
    is_note,
)
from knowledge_base.ingest.traces.following import follow
from knowledge_base.ingest.traces.lesson import Lesson
from knowledge_base.ingest.traces.outline import Statement

MAX_FAILURES = 100

_SAME_SUBJECT = 0.1  # how alike a note and a lesson must be for the note to be about it


def find_lessons(statements: list[Statement]) -> list[Lesson]:
    lessons = list(follow(in_order([one for one in statements if not is_note(one)])))
    for note in filter(is_note, statements):
        if clauses(note) and not note.is_heading:
            _place(note, _counted(lessons))
    return list(_distinct(filter(_is_worth_keeping, _counted(lessons))))


def _counted(lessons: list[Lesson]) -> list[Lesson]:
    if len(lessons) > MAX_FAILURES:
        raise RefusedError(_("the trace tells of more than %s failures; split it") % MAX_FAILURES)
    return lessons


def _place(note: Statement, lessons: list[Lesson]) -> None:
    """With the lesson that it is about, unless it tells of a failure and a fix of its own."""
    scores = [likeness(note.text, " ".join([one.text, *(tried.text for tried in one.tried)])) for one in lessons]
    own = [lesson for lesson in follow([note]) if lesson.failures and lesson.fixes]
    if max(scores, default=0) >= _SAME_SUBJECT * (2 if own else 1):
        lessons[scores.index(max(scores))].notes.append(note)
    else:
        lessons += own


def likeness(first: str, second: str) -> float:
    """The cosine of two texts' sets of search terms."""
    a, b = _terms(first), _terms(second)
    return len(a & b) / math.sqrt(len(a) * len(b)) if a and b else 0.0


@lru_cache(maxsize=4096)
def _terms(text: str) -> frozenset[str]:
    return frozenset(tokens.query_terms(text))


def _is_worth_keeping(lesson: Lesson) -> bool:
    """Without a fix, only an exact error message is worth finding again."""
    telling = lesson.causes + lesson.fixes + ([] if lesson.errors else lesson.failures)
    labels = [clause.statement.label for clause in lesson.failures]
    if cues.HARNESS.search(" ".join([*lesson.errors, *labels, *(clause.text for clause in telling)])):
        return False
    if lesson.shortcuts and not (lesson.errors and lesson.causes):
        return False
    return bool(
        lesson.errors or (lesson.fixes and (lesson.causes or lesson.notes or lesson.check or "`" in lesson.text))
    )


def _distinct(lessons: Iterable[Lesson]) -> Iterator[Lesson]:
    """A trace often tells of one failure again in a later phase."""
    kept: list[Lesson] = []
    for lesson in sorted(lessons, key=lambda lesson: not lesson.fixes):
        if not any(_repeats(lesson, earlier) for earlier in kept):
            kept.append(lesson)
            yield lesson


def _repeats(lesson: Lesson, earlier: Lesson) -> bool:
    adds_no_cause = not lesson.causes and not lesson.errors
    if not lesson.fixes and any(
        error in other or other in error for error in lesson.errors for other in earlier.errors
    ):
        return True
    return likeness(lesson.text, earlier.text) >= (0.3 if adds_no_cause else 0.7)
