"""A trace's statements cut into clauses, each with the part that it plays, in the order in which things happened."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from typing import Literal, NamedTuple

from knowledge_base.ingest.traces import cues
from knowledge_base.ingest.traces.outline import Statement

# An action is whatever a round opens with. It counts as a change when there is a failure for it to answer.
Role = Literal["failure", "cause", "change", "action", "pass", "other"]
Topic = Literal["issue", "error", "cause", "fix", "result", "notes", "ignored", ""]

_TOPICS: dict[Topic, re.Pattern[str]] = {
    "issue": cues.ISSUE_LABEL,
    "error": cues.ERROR_LABEL,
    "cause": cues.CAUSE_LABEL,
    "fix": cues.FIX_LABEL,
    "result": cues.RESULT_LABEL,
    "notes": cues.NOTES_LABEL,
    "ignored": cues.IGNORED_LABEL,
}
_ASIDE = re.compile(r"`[^`]*`|\((?:[^()]|\([^()]*\))*\)|（[^（）]*）")
_BREAK = re.compile(
    r"(?P<stop>[。；]|[.;](?:\s+|$))|，|,\s+|\s(?:→|->|=>)\s*|(?<![!-~])→|→(?![!-~])|—+|"
    r"：(?=\s*\D)|(?<=\s)(?=(?:but|so|and then) )"
)
# A bare small number is a table's count of its rows.
_NOTHING = re.compile(r"(?i)\W*(?:(?:无|没有|none|n/?a|nothing)\s*(?:[(（:：,，].*)?)?\W*|(?:[^:：]{1,9}: )?\d\d?")
_NUMERALS = {"首": 1} | {numeral: number for number, numeral in enumerate("一二三四五六七八九十", start=1)}


class Clause(NamedTuple):
    role: Role
    text: str
    statement: Statement
    code: tuple[str, ...] = ()


def topic(statement: Statement) -> Topic:
    """What its own label says that it is about."""
    label = _ASIDE.sub("", statement.label).strip()
    return next((name for name, pattern in _TOPICS.items() if pattern.fullmatch(label)), "")


def inherited_topic(statement: Statement) -> Topic:
    """The nearest label's. A round with a heading of its own starts afresh."""
    if any(topic(above) == "ignored" for above in statement.lineage()):
        return "ignored"
    deciding = (one for one in statement.lineage() if topic(one) or (one.is_heading and cues.ROUND.match(one.text)))
    return next(map(topic, deciding), "")


def is_note(statement: Statement) -> bool:
    """Written with hindsight, so its place in the file says nothing about when it happened."""
    return any(topic(above) == "notes" for above in statement.lineage())


def round_of(statement: Statement) -> int | None:
    found = next(filter(None, (cues.ROUND.match(above.text) for above in statement.lineage())), None)
    number = next(filter(None, found.groups())) if found else ""
    return int(number[:6]) if number.isdigit() else _NUMERALS.get(number)


def prose(text: str) -> str:
    """The text at its own length, with code and asides blanked out."""
    return _ASIDE.sub(lambda aside: "\0" * len(aside[0]), text)


def in_order(statements: list[Statement]) -> Iterator[Statement]:
    """The template lists a stage's errors above its rounds. Each error moves to the round that met it."""
    for _, group in groupby(statements, key=_stage):
        stage = list(group)
        rounds = [one for one in stage if not _is_listed_error(one) and round_of(one) is not None]
        errors = [one for one in stage if rounds and one.line < rounds[0].line and _is_listed_error(one)]
        last_of = {round_of(one): one for one in rounds}
        failed = list(dict.fromkeys(round_of(one) for one in rounds if cues.FAILS.search(one.text)))
        if not failed:  # the rounds tell only of the repair
            errors = [one for one in errors if round_of(one) in last_of]
        after: dict[Statement, list[Statement]] = defaultdict(list)
        for place, error in enumerate(one for one in errors if one.value or one.code):
            number = round_of(error) if round_of(error) in last_of else failed[min(place, len(failed) - 1)]
            after[last_of[number]].append(error)
        moved = set(errors)
        yield from (each for one in stage if one not in moved for each in [one, *after[one]])


def clauses(statement: Statement) -> list[Clause]:
    about, text = inherited_topic(statement), _content(statement)
    if about == "ignored" or (_NOTHING.fullmatch(text) and not statement.code):
        return []
    opens_round = not about and bool(cues.ROUND.match(statement.text)) and not cues.INSPECTS.match(text)
    found = [Clause(role, part, statement) for role, part in _parts(text, about, opens_round)] or [
        Clause(_default(about), "", statement)
    ]
    if statement.code:
        has_message = about == "error" or (about != "fix" and any(map(cues.MESSAGE.search, statement.code)))
        last: list[Role] = [clause.role for clause in found if clause.role != "pass"] or [found[-1].role]
        role: Role = "failure" if has_message else last[-1]
        found.append(Clause(role, "", statement, tuple(statement.code)))
    return found


def _stage(statement: Statement) -> Statement | None:
    return next((above for above in statement.lineage() if above.is_heading), None)


def _is_listed_error(statement: Statement) -> bool:
    return any(topic(above) == "error" and not above.is_heading for above in statement.lineage())


def _content(statement: Statement) -> str:
    """Without a label that only says what kind of statement it is."""
    if statement.is_heading:
        return statement.value if topic(statement) else ""
    if topic(statement):
        return statement.value
    numbered = cues.ROUND.match(statement.text)
    if not numbered or numbered[0][0] == "首":
        return statement.text
    return re.sub(r"^\s*(?:[(（][^()（）]*[)）])?[ :：.]*", "", statement.text[numbered.end() :])


def _parts(text: str, about: Topic, opens_round: bool) -> Iterator[tuple[Role, str]]:
    """Runs of fragments that play one part. A fragment with no cue goes with its neighbour in the sentence."""
    for number, sentence in enumerate(_sentences(text)):
        roles = [_role(text[start:end], about, is_first=not place) for place, (start, end) in enumerate(sentence)]
        if about == "cause" and not number:
            roles = ["cause"] * len(roles)
        if opens_round and not number and roles[0] == "other" and "change" not in roles:
            roles[0] = "action"
        telling: list[Role] = [role for role in roles if role in ("failure", "cause", "change")]
        current: Role = telling[0] if telling else "other"
        if about in ("cause", "fix") or (current == "other" and "pass" not in roles):
            current = _default(about)
        spans = [
            (current := role if role != "other" else current, span) for role, span in zip(roles, sentence, strict=True)
        ]
        for role, run in groupby(spans, key=lambda pair: pair[0]):
            joined = [span for _, span in run]
            yield role, text[joined[0][0] : joined[-1][1]].strip()


def _sentences(text: str) -> Iterator[list[tuple[int, int]]]:
    fragments, start = [], 0
    for found in _BREAK.finditer(prose(text) + "。"):
        if text[start : found.start()].strip():
            fragments.append((start, found.start()))
        start = found.end()
        if found["stop"] and fragments:
            yield fragments
            fragments = []


def _role(fragment: str, about: Topic, is_first: bool) -> Role:
    words = cues.NO_FAILURE.sub(" passed ", prose(fragment))
    changes = (cues.CHANGES.search(words) or cues.SHORTCUT.search(words)) and not cues.NO_CHANGE.search(words)
    fails = cues.FAILS.search(words) or any(map(cues.MESSAGE.search, _ASIDE.findall(fragment)))
    if about == "cause":
        return "change" if (is_first and changes and cues.CHANGES.match(words)) else "cause"
    if cues.ROOT_CAUSE.search(words) and about != "fix":
        return "cause"
    if changes or (
        about == "fix" and is_first and not (cues.SAME_FAILURE.search(words) or cues.ALL_PASS.search(words))
    ):
        return "change"
    if (
        fails and (about != "fix" or cues.SAME_FAILURE.search(words) or re.search("失败|(?i:fail)", words))
    ) or cues.NO_EFFECT.search(words):
        return "failure"
    if cues.PASSES.search(words):
        return "pass"
    return "cause" if cues.EXPLAINS.search(words) and about != "fix" and len(fragment.encode()) > 12 else "other"


def _default(about: Topic) -> Role:
    roles: dict[Topic, Role] = {"error": "failure", "issue": "failure", "cause": "cause", "fix": "change"}
    return roles.get(about, "other")
