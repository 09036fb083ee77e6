"""A lesson as a draft card. Every sentence in it is the trace's own; only the headings are ours."""

import re
from hashlib import sha256
from typing import Any, NamedTuple

from knowledge_base import frontmatter
from knowledge_base.ingest.redaction import PLACEHOLDER
from knowledge_base.ingest.traces import cues
from knowledge_base.ingest.traces.clauses import Clause, round_of
from knowledge_base.ingest.traces.lesson import Lesson
from knowledge_base.ingest.traces.origin import Origin
from knowledge_base.ingest.traces.wording import causes_of, description_of, message_line, note_text, texts_of, title_of
from knowledge_base.sections import fenced

AUTHOR = "opwright/trace-ingest"
FOLDER = "traces"

_MAX_BULLETS = 8
_MAX_QUOTED = 1200
_TOPICS = {
    "sync": re.compile(r"(?i)barrier|hazard|[a-z]flag|_flag|\brace\b|同步|流水"),
    "alignment": re.compile(r"(?i)align|对齐"),
    "tiling": re.compile(r"(?i)tiling|tile size|切分|分块"),
}


class Draft(NamedTuple):
    id: str
    text: str
    errors: list[str]
    task: dict[str, Any]  # its entry in `source_tasks`
    source: dict[str, str]
    evidence: str  # the line that it adds to a card which already has its lesson


def draft_of(lesson: Lesson, origin: Origin) -> Draft:
    causes, title = causes_of(lesson), title_of(lesson)
    lines = sorted(clause.statement.line for clause in lesson.failures + lesson.causes + lesson.fixes)
    span = f"line {lines[0]}" if lines[0] == lines[-1] else f"lines {lines[0]}-{lines[-1]}"
    rounds = {round_of(clause.statement) for clause in lesson.failures + lesson.tried} - {None}
    task: dict[str, Any] = {
        "op": origin.operator,
        "trace_date": origin.date or None,
        "rounds_wasted": len(rounds) or None,
    }
    task = {key: value for key, value in task.items() if value} | {
        "lesson": _digest(origin.operator, origin.date, lesson.text)
    }
    source = {"resource": f"trace of {origin.operator}", "title": f"{origin.path}, {span}"}
    where = ", ".join(filter(None, [origin.operator, origin.date, source["title"]]))
    fields = {
        "type": "Runbook",
        "title": title,
        "description": description_of(lesson),
        "status": "draft",
        "tags": _tags(lesson),
        "signal": _signals(lesson),
        "platforms": list(origin.platforms),
        "generated": {"by": AUTHOR},
        "sources": [source],
        "source_tasks": [task],
    }
    sections = {
        "Symptom": _symptom(lesson),
        "Cause": _bullets(causes),
        "Fix": _told(lesson.fixes),
        "Still open": "" if lesson.fixes else "The trace records no fix.",
        "Tried without success": _told(lesson.tried),
        "Hindsight": _bullets(
            [
                text
                for note in lesson.notes
                if (text := note_text(note)) not in causes and not cues.SHORTCUT.search(text)
            ]
        ),
        "Evidence": f"- {where}. {_check(lesson)}".strip(),
    }
    body = "".join(f"\n## {heading}\n\n{content}\n" for heading, content in sections.items() if content)
    text = frontmatter.write("", {key: value for key, value in fields.items() if value}, body)
    fix = "; ".join(clause.text for clause in lesson.fixes if clause.text)
    evidence = f"- {where}. " + (f"Fix there: {fix}" if fix else "No fix was found there.")
    return Draft(
        f"{FOLDER}/{_slug(title, lesson)}-{_digest(lesson.text)[:6]}", text, lesson.errors, task, source, evidence
    )


def _symptom(lesson: Lesson) -> str:
    """What is said around an error is kept if it adds more than a few words to the quotation below it."""
    said = texts_of(lesson.failures)
    said = [text for text in said if not any(text != other and text in other for other in said)]
    for error in lesson.errors:
        said = [text for text in said if len(text.replace(error, "").encode()) > 40]
    return "\n\n".join(filter(None, [_bullets(said), *map(_fenced, lesson.errors[:3])]))


def _check(lesson: Lesson) -> str:
    if not lesson.check or lesson.shortcuts:  # a pass after an easier check says nothing of the fix
        return "The trace shows no check of this fix alone." if lesson.fixes else ""
    lead = "After the fix" if lesson.check.role == "pass" else "After the fix, a different failure"
    return f"{lead}: {texts_of([lesson.check])[0]}" if lesson.check.text else f"{lead}."


def _tags(lesson: Lesson) -> list[str]:
    headings = " ".join(
        above.text
        for clause in lesson.failures + lesson.causes
        for above in clause.statement.lineage()
        if above.depth == 2
    )
    language = re.search(r"(?i)tilelang|ascend ?c\b|triton", headings, re.ASCII)
    topics = [tag for tag, pattern in _TOPICS.items() if pattern.search(lesson.text)]
    tags = ["trace", language[0].lower().replace(" ", "") if language else "", lesson.kind, *topics]
    return [tag for tag in [*tags, "" if lesson.fixes else "unresolved"] if tag]


def _signals(lesson: Lesson) -> list[str]:
    errors = lesson.errors
    codes = cues.ERROR_CODE.findall(" ".join(errors + texts_of(lesson.failures)))
    return list(dict.fromkeys([*(message_line(error)[:200] for error in errors[:3]), *codes[:5]]))


def _told(clauses: list[Clause]) -> str:
    blocks = [_fenced(code) for clause in clauses for code in clause.code]
    return "\n\n".join(filter(None, [_bullets(texts_of(clauses, whole=True)), *blocks[:3]]))


def _bullets(texts: list[str]) -> str:
    return "\n".join(f"- {text}" for text in texts[:_MAX_BULLETS])


def _fenced(code: str) -> str:
    half = _MAX_QUOTED // 2
    shown = code if len(code) <= _MAX_QUOTED else f"{code[:half]}\n[...]\n{code[-half:]}"
    return fenced(shown)


def _slug(title: str, lesson: Lesson) -> str:
    words = re.findall(r"[a-z][a-z0-9]{2,19}|\d{6}", PLACEHOLDER.sub(" ", f"{title} {lesson.text}").lower())
    kept = [word for word in dict.fromkeys(words) if word not in ("the", "and", "was", "for", "that", "error")]
    return "_".join(kept[:5]) or lesson.kind or "lesson"


def _digest(*parts: str) -> str:
    return sha256("\n".join(parts).encode()).hexdigest()[:12]
