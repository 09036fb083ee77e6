"""Each failure followed from its first sign, through what was tried, to the change that ended it."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile

from knowledge_base.ingest.traces import cues
from knowledge_base.ingest.traces.clauses import (
    Clause,
    clauses,
    prose,
    round_of,
    topic,
)
from knowledge_base.ingest.traces.lesson import Lesson, is_stated_cause, kind_of, quoted_errors
from knowledge_base.ingest.traces.outline import Statement

_LOOK_AHEAD = 12


def follow(statements: Iterable[Statement]) -> Iterator[Lesson]:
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
                _record(lesson, clause)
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
    if clause.role != "failure" or not lesson.kind or lesson.tried or kind_of([clause]) in ("", lesson.kind):
        return False
    return round_of(clause.statement) != round_of(lesson.failures[-1].statement)


def _is_progress(lesson: Lesson, failures: list[Clause]) -> bool:
    said = " ".join(prose(clause.text) for clause in failures)
    if any(cues.FINALLY.search(prose(fix.text)) for fix in lesson.fixes) and not cues.SAME_FAILURE.search(
        prose(failures[0].text)
    ):
        return True
    kinds, errors = list(cues.KINDS), quoted_errors(failures)
    if lesson.kind and kind_of(failures) and lesson.kind != kind_of(failures):
        return kinds.index(kind_of(failures)) > kinds.index(lesson.kind)
    if cues.SAME_FAILURE.search(said) or cues.NO_EFFECT.search(said):
        return False
    return bool(errors and lesson.errors and not set(errors) & set(lesson.errors))


def _record(lesson: Lesson, clause: Clause) -> None:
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
