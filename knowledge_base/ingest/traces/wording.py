"""Choosing, from a lesson's own sentences, its cause, its title and its description."""

import re
from itertools import dropwhile

from knowledge_base.ingest.traces import cues
from knowledge_base.ingest.traces.clauses import Clause, prose
from knowledge_base.ingest.traces.lesson import Lesson, is_stated_cause
from knowledge_base.ingest.traces.outline import Statement

_TITLE_WIDTH = 100


def causes_of(lesson: Lesson) -> list[str]:
    """What the trace names as the cause, or else the sentences that explain most."""
    stated = list(dropwhile(lambda clause: not is_stated_cause(clause), lesson.causes))
    notes = [text for text in map(note_text, lesson.notes) if not cues.SHORTCUT.search(text)]
    asides = [
        aside for clause in lesson.failures for aside in re.findall(r"`\s*\(((?:[^()]|\([^()]*\)){8,})\)$", clause.text)
    ]
    choices = [
        texts_of(stated, whole=True),
        [text for text in notes if cues.ROOT_CAUSE.search(text)],
        texts_of(lesson.causes),
        [text for text in notes if cues.EXPLAINS.search(text) and not cues.DOUBTED.search(text)],
        asides,
    ]
    return next(filter(None, choices), [])


def title_of(lesson: Lesson) -> str:
    """The defect, if the trace names one. Otherwise the error, or else the symptom with the fix."""
    sentences, notes = _sentences(causes_of(lesson)), _sentences(list(map(note_text, lesson.notes)))
    defects = [text for text in sentences if cues.EXPLAINS.search(prose(text))]
    short = [text for text in defects[:1] if len(text) <= _TITLE_WIDTH]
    errors = [message_line(error) for error in lesson.errors]
    symptom = "; ".join(texts_of(lesson.failures)[:1] + texts_of(lesson.fixes)[:1])
    title = next(
        text
        for text in [
            *_named(sentences),
            *short,
            *(_named(notes) if defects else []),
            *defects,
            *sentences[:1],
            *errors,
            symptom,
            "Untitled failure",
        ]
        if len(text) > 5
    )
    return _shortened(
        re.sub(r"(?i)^(?:(?:because|that|out that) |因为|由于|[A-D] ?类错误\W*|[一-鿿]{2,5}[:：] ?)", "", title),
        _TITLE_WIDTH,
    )


def _sentences(texts: list[str]) -> list[str]:
    return [part for text in texts for part in re.split(r"[。；]|(?<=[a-z)`])[.;] |[,，] ?但", text) if part]


def _named(sentences: list[str]) -> list[str]:
    """What follows "the root cause was"."""
    found = (cues.NAMED_CAUSE.search(text) for text in sentences if not cues.DOUBTED.search(text))
    return [match.string[match.end() :].strip() for match in found if match]


def description_of(lesson: Lesson) -> str:
    symptom = next(iter([*map(message_line, lesson.errors), *texts_of(lesson.failures)]), "")
    fix = "; ".join(texts_of(lesson.fixes)[:2]) or ("see the card" if lesson.fixes else "none found")
    return " → ".join(filter(None, [_shortened(symptom, 140), f"Fix: {_shortened(fix, 160)}"]))


def message_line(error: str) -> str:
    """A traceback or a log by its one telling line, without the place that a compiler puts first."""
    lines = [line.strip() for line in error.split("\n")]
    telling = [line for line in lines if cues.MESSAGE.search(line)] or lines
    return re.sub(r"^\S+:\d+(?::\d+)?: ", "", telling[-1 if "Traceback" in error else 0])


def texts_of(clauses: list[Clause], whole: bool = False) -> list[str]:
    """With `whole`, the clauses of one statement are joined up again."""
    parts: dict[object, list[str]] = {}
    for clause in clauses:
        if clause.text:
            parts.setdefault(clause.statement if whole else clause, []).append(clause.text)
    joined = [("; " if all(map(str.isascii, texts)) else "；").join(texts) for texts in parts.values()]
    return list(
        dict.fromkeys(re.sub(r"^(?:but |so |and then |and |then |但是? ?)", "", text).rstrip(".") for text in joined)
    )


def note_text(note: Statement) -> str:
    return note.value if cues.NOTES_LABEL.match(note.label) else note.text


def _shortened(text: str, width: int) -> str:
    """Cut at a comma where there is one."""
    stops = [stop.start() for stop in re.finditer("[，；]|[,;] | — ", prose(text)[:width]) if stop.start() > width // 4]
    if len(text) > width:
        text = text[: stops[-1]] if stops else re.sub(r"[\w-]{1,20}$", "", text[:width], flags=re.ASCII).rstrip() + "…"
    return text.replace("`", "").strip(" .。:：")
