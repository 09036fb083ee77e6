"""A lesson as a draft card. Every sentence in it is the trace's own; only the headings are ours."""

import re
from contextlib import suppress
from hashlib import sha256
from itertools import dropwhile
from typing import Any, NamedTuple

from knowledge_base import dates, frontmatter, platforms
from knowledge_base.ingest.traces import cues
from knowledge_base.ingest.traces.clauses import Clause, prose, round_of
from knowledge_base.ingest.traces.lessons import Lesson, is_stated_cause
from knowledge_base.ingest.traces.outline import Statement

AUTHOR = "opwright/trace-ingest"
FOLDER = "traces"

_TITLE_WIDTH = 100
_MAX_BULLETS = 8
_MAX_QUOTED = 1200
_CHIP = re.compile(r"(?i)(?:ascend|昇腾) ?\d{3}\w{0,5}|\b(?:910[bc]\d?|950(?:pr|dt)|atlas a[235])\b", re.ASCII)
_TOPICS = {
    "sync": re.compile(r"(?i)barrier|hazard|[a-z]flag|_flag|\brace\b|同步|流水"),
    "alignment": re.compile(r"(?i)align|对齐"),
    "tiling": re.compile(r"(?i)tiling|tile size|切分|分块"),
}


class Origin(NamedTuple):
    """The run that a trace records."""

    path: str
    operator: str
    date: str
    platforms: tuple[str, ...]


class Draft(NamedTuple):
    id: str
    text: str
    errors: list[str]
    task: dict[str, Any]  # its entry in `source_tasks`
    source: dict[str, str]
    evidence: str  # the line that it adds to a card which already has its lesson


def origin_of(path: str, text: str, statements: list[Statement]) -> Origin:
    def stated(label: str) -> str:
        return next((one.value for one in statements[:40] if re.fullmatch(label, one.label, re.IGNORECASE)), "")

    heading = next((one.text for one in statements if one.depth == 1 and "trace" in one.text.lower()), "")
    names = f"{stated(r'算子(名称)?|(operator|op)( .*)?')} {heading} {'/'.join(reversed(path.split('/')))}"
    operator = re.search(r"(?i)\b(?!(?:trace|execution|md)\b)\w[\w-]{1,60}", names, re.ASCII)
    date = ""
    with suppress(ValueError):
        date = dates.iso(re.split(r"(?<=\d)[ T]\d+:", stated(r"时间|日期|(time|date)( .*)?"))[0])[:10]
    chips = {platform for name in _CHIP.findall(text) for platform in platforms.resolve(name)}
    return Origin(path, operator[0] if operator else "unnamed", date, tuple(sorted(chips)))


def draft_of(lesson: Lesson, origin: Origin) -> Draft:
    causes, title = _causes(lesson), _title(lesson)
    lines = sorted(clause.statement.line for clause in lesson.failures + lesson.causes + lesson.fixes)
    span = f"line {lines[0]}" if lines[0] == lines[-1] else f"lines {lines[0]}-{lines[-1]}"
    rounds = {round_of(clause.statement) for clause in lesson.failures + lesson.tried} - {None}
    task = {"op": origin.operator, "trace_date": origin.date or None, "rounds_wasted": len(rounds) or None}
    task = {key: value for key, value in task.items() if value} | {
        "lesson": _digest(origin.operator, origin.date, lesson.text)
    }
    source = {"resource": f"trace of {origin.operator}", "title": f"{origin.path}, {span}"}
    where = ", ".join(filter(None, [origin.operator, origin.date, source["title"]]))
    fields = {
        "type": "Runbook",
        "title": title,
        "description": _description(lesson),
        "status": "draft",
        "tags": _tags(lesson),
        "signal": _signals(lesson.errors),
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
                if (text := _note_text(note)) not in causes and not cues.SHORTCUT.search(text)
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


def _causes(lesson: Lesson) -> list[str]:
    """What the trace names as the cause, or else the sentences that explain most."""
    stated = list(dropwhile(lambda clause: not is_stated_cause(clause), lesson.causes))
    notes = [text for text in map(_note_text, lesson.notes) if not cues.SHORTCUT.search(text)]
    asides = [
        aside for clause in lesson.failures for aside in re.findall(r"`\s*\(((?:[^()]|\([^()]*\)){8,})\)$", clause.text)
    ]
    choices = [
        _texts(stated, whole=True),
        [text for text in notes if cues.ROOT_CAUSE.search(text)],
        _texts(lesson.causes),
        [text for text in notes if cues.EXPLAINS.search(text) and not cues.DOUBTED.search(text)],
        asides,
    ]
    return next(filter(None, choices), [])


def _title(lesson: Lesson) -> str:
    """The defect, if the trace names one. Otherwise the error, or else the symptom with the fix."""
    sentences, notes = _sentences(_causes(lesson)), _sentences(list(map(_note_text, lesson.notes)))
    defects = [text for text in sentences if cues.EXPLAINS.search(prose(text))]
    short = [text for text in defects[:1] if len(text) <= _TITLE_WIDTH]
    errors = [_message_line(error) for error in lesson.errors]
    symptom = "; ".join(_texts(lesson.failures)[:1] + _texts(lesson.fixes)[:1])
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


def _description(lesson: Lesson) -> str:
    symptom = next(iter([*map(_message_line, lesson.errors), *_texts(lesson.failures)]), "")
    fix = "; ".join(_texts(lesson.fixes)[:2]) or ("see the card" if lesson.fixes else "none found")
    return " → ".join(filter(None, [_shortened(symptom, 140), f"Fix: {_shortened(fix, 160)}"]))


def _symptom(lesson: Lesson) -> str:
    """What is said around an error is kept if it adds more than a few words to the quotation below it."""
    said = _texts(lesson.failures)
    said = [text for text in said if not any(text != other and text in other for other in said)]
    for error in lesson.errors:
        said = [text for text in said if len(text.replace(error, "").encode()) > 40]
    return "\n\n".join(filter(None, [_bullets(said), *map(_fenced, lesson.errors[:3])]))


def _check(lesson: Lesson) -> str:
    if not lesson.check:
        return "The trace shows no check of this fix alone." if lesson.fixes else ""
    lead = "After the fix" if lesson.check.role == "pass" else "After the fix, a different failure"
    return f"{lead}: {_texts([lesson.check])[0]}" if lesson.check.text else f"{lead}."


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


def _signals(errors: list[str]) -> list[str]:
    codes = cues.ERROR_CODE.findall(" ".join(errors))
    return list(dict.fromkeys([*(_message_line(error)[:200] for error in errors[:3]), *codes[:5]]))


def _message_line(error: str) -> str:
    """A traceback or a log by its one telling line, without the place that a compiler puts first."""
    lines = [line.strip() for line in error.split("\n")]
    telling = [line for line in lines if cues.MESSAGE.search(line)] or lines
    return re.sub(r"^\S+:\d+(?::\d+)?: ", "", telling[-1 if "Traceback" in error else 0])


def _texts(clauses: list[Clause], whole: bool = False) -> list[str]:
    """With `whole`, the clauses of one statement are joined up again."""
    parts: dict[object, list[str]] = {}
    for clause in clauses:
        if clause.text:
            parts.setdefault(clause.statement if whole else clause, []).append(clause.text)
    joined = [("; " if all(map(str.isascii, texts)) else "；").join(texts) for texts in parts.values()]
    return list(dict.fromkeys(re.sub(r"^(?:but |so |and then |and |then |但是? ?)", "", text) for text in joined))


def _told(clauses: list[Clause]) -> str:
    blocks = [_fenced(code) for clause in clauses for code in clause.code]
    return "\n\n".join(filter(None, [_bullets(_texts(clauses, whole=True)), *blocks[:3]]))


def _note_text(note: Statement) -> str:
    return note.value if cues.NOTES_LABEL.match(note.label) else note.text


def _bullets(texts: list[str]) -> str:
    return "\n".join(f"- {text}" for text in texts[:_MAX_BULLETS])


def _fenced(code: str) -> str:
    half = _MAX_QUOTED // 2
    shown = code if len(code) <= _MAX_QUOTED else f"{code[:half]}\n[...]\n{code[-half:]}"
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", shown))])
    return f"{fence}text\n{shown}\n{fence}"


def _shortened(text: str, width: int) -> str:
    """Cut at a comma where there is one."""
    stops = [stop.start() for stop in re.finditer("[，；]|[,;] | — ", prose(text)[:width]) if stop.start() > width // 4]
    if len(text) > width:
        text = text[: stops[-1]] if stops else re.sub(r"[\w-]{1,20}$", "", text[:width], flags=re.ASCII).rstrip() + "…"
    return text.replace("`", "").strip(" .。:：")


def _slug(title: str, lesson: Lesson) -> str:
    words = re.findall(r"[a-z][a-z0-9]{2,19}|\d{6}", f"{title} {lesson.text}".lower())
    kept = [
        word for word in dict.fromkeys(words) if word not in ("the", "and", "was", "for", "that", "error", "redacted")
    ]
    return "_".join(kept[:5]) or lesson.kind or "lesson"


def _digest(*parts: str) -> str:
    return sha256("\n".join(parts).encode()).hexdigest()[:12]
