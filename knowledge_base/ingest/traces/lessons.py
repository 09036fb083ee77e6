"""A trace's lessons: each failure followed from its first sign, through what was tried, to the change that ended it."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice, takewhile

from knowledge_base import tokens
from knowledge_base.ingest.traces import cues
from knowledge_base.ingest.traces.clauses import (
    Clause,
    clauses,
    in_order,
    inherited_topic,
    is_note,
    prose,
    round_of,
    topic,
)
from knowledge_base.ingest.traces.outline import Statement

_SAME_SUBJECT = 0.1  # how alike a note and a lesson must be for the note to be about it
_LOOK_AHEAD = 12
_QUOTED = re.compile(r"`([^`]*)`")
_BARE_MESSAGE = re.compile(
    r"(?:\w+(?:Error|Exception)|(?<![\w ] )(?:fatal )?error|\bE[A-Z]\d{4}): [ -_a-~]{8,}", re.ASCII
)


@dataclass
class Lesson:
    failures: list[Clause]
    causes: list[Clause] = field(default_factory=list)
    fixes: list[Clause] = field(default_factory=list)
    tried: list[Clause] = field(default_factory=list)  # changes after which it failed as before
    shortcuts: list[Clause] = field(default_factory=list)
    notes: list[Statement] = field(default_factory=list)
    check: Clause | None = None  # the pass, or the different failure, that shows that the fix worked

    @property
    def errors(self) -> list[str]:
        return quoted_errors(self.failures)

    @property
    def kind(self) -> str:
        return _kind(self.failures)

    @property
    def text(self) -> str:
        return " ".join([*self.errors, *(clause.text for clause in self.failures + self.causes + self.fixes)])


def find_lessons(statements: list[Statement]) -> list[Lesson]:
    lessons = list(_follow(in_order([one for one in statements if not is_note(one)])))
    for note in filter(is_note, statements):
        if clauses(note) and not note.is_heading:
            _place(note, lessons)
    return list(_distinct(filter(_is_worth_keeping, lessons)))


def _place(note: Statement, lessons: list[Lesson]) -> None:
    """With the lesson that it is about, unless it tells of a failure and a fix of its own."""
    scores = [likeness(note.text, " ".join([one.text, *(tried.text for tried in one.tried)])) for one in lessons]
    own = [lesson for lesson in _follow([note]) if lesson.failures and lesson.fixes]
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


def quoted_errors(failures: Iterable[Clause]) -> list[str]:
    found: list[str] = []
    for clause in failures:
        is_listed = inherited_topic(clause.statement) == "error"
        found += [quote[1] for quote in _QUOTED.finditer(clause.text) if _is_message(quote, is_listed)]
        found += [*clause.code, *_BARE_MESSAGE.findall(_QUOTED.sub("\0", clause.text))]
    return list(dict.fromkeys(filter(None, map(str.strip, found))))


def _is_message(quote: re.Match[str], is_listed: bool) -> bool:
    is_announced = is_listed or cues.QUOTING.search(quote.string[: quote.start()])
    return bool(cues.MESSAGE.search(quote[1]) or (is_announced and len(re.findall("[a-z]{2} [a-z]{2}", quote[1])) > 1))


def _follow(statements: Iterable[Statement]) -> Iterator[Lesson]:
    for story in _stories(statements):
        lesson = None
        for place, clause in enumerate(story):
            outcome = list(
                takewhile(lambda later: later.role not in ("change", "action"), story[place : place + _LOOK_AHEAD])
            )
            if lesson and _has_ended(lesson, outcome):
                yield lesson
                lesson = None
            if lesson:
                _note(lesson, clause)
            elif clause.role == "failure" or (clause.role == "cause" and is_stated_cause(clause)):
                lesson = Lesson([clause]) if clause.role == "failure" else Lesson([], [clause])
        if lesson:
            yield lesson


def _stories(statements: Iterable[Statement]) -> Iterator[list[Clause]]:
    """The clauses of each phase or numbered problem. No failure is followed beyond its own."""
    story: list[Clause] = []
    for statement in statements:
        is_section = statement.is_heading and not topic(statement) and round_of(statement) is None
        is_changed = any(clause.role == "change" for clause in story)
        restarts = topic(statement) == "error" and statement.is_heading and round_of(statement) is None
        is_phase = is_section and cues.PHASE.match(statement.text)
        is_row = statement.text == "row:"
        if (
            is_phase
            or (topic(statement) == "issue" and not is_row)
            or ((is_section or restarts or is_row) and is_changed)
        ):
            yield story
            story = []
        story += [clause for clause in clauses(statement) if not _is_verdict(clause)]
    yield story


def _is_verdict(clause: Clause) -> bool:
    """A bare "Result: fail" describes nothing."""
    return (
        clause.role == "failure"
        and topic(clause.statement) == "result"
        and len(clause.statement.value) < 13
        and round_of(clause.statement) is None
    )


def _has_ended(lesson: Lesson, outcome: Sequence[Clause]) -> bool:
    """Judges the changes made so far by `outcome`: the clauses from here up to the next change."""
    if not outcome:
        return False
    if not (lesson.fixes or lesson.shortcuts):
        return _is_unrelated(lesson, outcome[0])
    first, failures = outcome[0], [clause for clause in outcome if clause.role == "failure"]
    if first.role == "pass":
        is_partial = cues.PARTIAL_CHECK.search(first.text) and lesson.kind != "compilation"
        if is_partial or any(failure.statement is first.statement for failure in failures):
            return False
        lesson.check = first
        return True
    if first.role == "failure" and _is_progress(lesson, failures):
        lesson.check = first
        return True
    return False


def _is_unrelated(lesson: Lesson, clause: Clause) -> bool:
    """A failure of another kind, in a later round. Its fix must not be credited to this one."""
    if clause.role != "failure" or not lesson.kind or lesson.tried or _kind([clause]) in ("", lesson.kind):
        return False
    return round_of(clause.statement) != round_of(lesson.failures[-1].statement)


def _is_progress(lesson: Lesson, failures: list[Clause]) -> bool:
    said = " ".join(prose(clause.text) for clause in failures)
    if any(cues.FINALLY.search(prose(fix.text)) for fix in lesson.fixes) and not cues.SAME_FAILURE.search(
        prose(failures[0].text)
    ):
        return True
    kinds, errors = list(cues.KINDS), quoted_errors(failures)
    if lesson.kind and _kind(failures) and lesson.kind != _kind(failures):
        return kinds.index(_kind(failures)) > kinds.index(lesson.kind)
    if cues.SAME_FAILURE.search(said) or cues.NO_EFFECT.search(said):
        return False
    return bool(errors and lesson.errors and not set(errors) & set(lesson.errors))


def _note(lesson: Lesson, clause: Clause) -> None:
    if clause.role in ("change", "action"):
        words = prose(clause.text)
        if cues.SHORTCUT.search(clause.text) or (not clause.text and cues.SHORTCUT.search(" ".join(clause.code))):
            lesson.shortcuts.append(clause)
        elif cues.NO_EFFECT.search(words) or (cues.SAME_FAILURE.search(words) and cues.FAILS.search(words)):
            lesson.tried.append(clause)
        elif not cues.VAGUE_CHANGE.search(clause.text):
            lesson.fixes.append(clause)
    elif clause.role == "failure":
        # "X, which changed nothing" is about X alone. Any other failure is about every change since the last one.
        is_aside = cues.NO_EFFECT.search(clause.text)
        useless = [fix for fix in lesson.fixes if not is_aside or fix.statement is clause.statement] or lesson.fixes
        lesson.tried += useless
        lesson.fixes = [fix for fix in lesson.fixes if fix not in useless]
        if not lesson.tried:
            lesson.failures.append(clause)
    elif clause.role == "cause" and not cues.DOUBTED.search(clause.text):
        is_refuted = (
            lesson.causes and lesson.tried and lesson.causes[-1].statement.line <= lesson.tried[-1].statement.line
        )
        if is_refuted and is_stated_cause(clause) and clause.statement.line > lesson.causes[-1].statement.line:
            lesson.causes.clear()
        lesson.causes.append(clause)


def is_stated_cause(clause: Clause) -> bool:
    return inherited_topic(clause.statement) == "cause" or bool(cues.ROOT_CAUSE.search(clause.text))


def _kind(failures: Iterable[Clause]) -> str:
    text = " ".join(f"{clause.text} {' '.join(clause.code)[:2000]}" for clause in islice(failures, _LOOK_AHEAD))
    return next((kind for kind, pattern in cues.KINDS.items() if pattern.search(text)), "")


def _is_worth_keeping(lesson: Lesson) -> bool:
    """Without a fix, only an exact error message is worth finding again."""
    if cues.HARNESS.search(" ".join([lesson.text, *(clause.statement.label for clause in lesson.failures)])):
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
