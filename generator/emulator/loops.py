"""Marks each loop of a kernel and the comparisons that can end it, so that native/core/progress.h can find a hang."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from generator.emulator.dependence import NOT_CODE

MAX_TESTS = 4  # as in progress.h
CHARACTERS_PER_EFFORT = 16  # the length of a loop's body stands for the arithmetic in it
LOOP = re.compile(r"\b(?:(?:for|while)\s*\(|do\b)")
IF = re.compile(r"\bif\s*\(")
WHILE = re.compile(r"\bwhile\s*\(")
EXIT = re.compile(r"\s*(?:\{[^{}]*?)?\b(?:break|return|goto)\b")
DELIMITER = re.compile(r"[][(){};]")
# A template's brackets have no space before them, and come in pairs.
COMPARISON = re.compile(r"[=!]=|(?<![<>])[<>]=|(?<=\s)[<>](?=\s)|(?<!<)<(?![<=])(?=[^>]*$)")
CONSTEXPR_FUNCTION = re.compile(r"\bconstexpr\s[\w\s:<>*&]+\([^(){};]*\)[\w\s]*\{")
LAMBDA = re.compile(r"(?<![\w\])])\[[\w\s=&,]*\]\s*(?:\([^{};]*?\))?[\w\s:<>*&-]*\{")

SHORT_COUNT = re.compile(r"for \(\w+ (\w+) = 0; \1 < (\d\d?); \+\+\1\)")
SIMT_FUNCTION = re.compile(r"\b__simt_vf__[^{;]*\{")
UNROLLED_CHARACTERS = 6000  # more would slow the build

Insertion = tuple[int, str]


class _Loop(NamedTuple):
    start: int
    body: range
    conditions: list[range]


def watched(source: str) -> str:
    code = NOT_CODE.sub(lambda text: " " * len(text[0]), source)
    loops = list(_loops(code))
    lambdas = _bodies(LAMBDA, code)
    for found in IF.finditer(code):
        end = _end(code, found.end())
        # A lambda's `return` ends no loop around it, and the lambda may not change that loop's marks.
        scope = max((body.start for body in lambdas if found.start() in body), default=0)
        around = [loop for loop in loops if found.start() in loop.body and loop.start >= scope]
        if around and EXIT.match(code, end + 1):
            around[-1].conditions.append(range(found.end(), end))
    threaded = _bodies(SIMT_FUNCTION, code)
    insertions: list[Insertion] = []
    for number, loop in enumerate(loops):
        turns = _few_turns(code, loop)
        insertions += (
            _marks(code, number, loop) if turns is None else [(loop.body.start, f" EMU_SPEND({_cost(loop)}) ")]
        )
        # Unrolling keeps a thread's fragments in registers, where no access to them is checked.
        if turns and turns * len(loop.body) < UNROLLED_CHARACTERS and any(loop.start in body for body in threaded):
            insertions.append((loop.start, f'_Pragma("GCC unroll {turns}") '))
    insertions.sort(key=lambda insertion: insertion[0])  # at one place, the outer loop's stays first
    for position, text in reversed(insertions):
        source = source[:position] + text + source[position:]
    return source


def _loops(code: str) -> Iterator[_Loop]:
    compile_time = _bodies(CONSTEXPR_FUNCTION, code)
    tails = set()  # the `while` of each `do`
    for found in LOOP.finditer(code):
        if found.start() in tails or any(found.start() in body for body in compile_time):
            continue
        if found[0] != "do":
            end = _end(code, found.end())
            start = _end(code, found.end(), ";") + 1 if found[0].startswith("for") else found.end()
            yield _Loop(found.start(), _statement(code, end + 1), [range(start, min(end, _end(code, start, ";")))])
        elif tail := WHILE.search(code, (body := _statement(code, found.end())).stop):
            tails.add(tail.start())
            yield _Loop(found.start(), body, [range(tail.end(), _end(code, tail.end()))])


def _few_turns(code: str, loop: _Loop) -> int | None:
    """The count of a short loop that leaves its counter alone, and so cannot hang."""
    if not (header := SHORT_COUNT.fullmatch(code, loop.start, loop.body.start)):
        return None
    change = re.compile(rf"\b{header[1]}\s*(?:--|(?:[-+*/%&|^]|<<|>>)?=(?!=))|(?:--|&){header[1]}\b")
    return None if change.search(code, loop.body.start, loop.body.stop) else int(header[2])


def _cost(loop: _Loop) -> int:
    return 1 + len(loop.body) // CHARACTERS_PER_EFFORT


def _marks(code: str, number: int, loop: _Loop) -> Iterator[Insertion]:
    yield loop.start, f"EMU_LOOP({number}) "
    yield loop.body.start, f" EMU_TURN({number}, {_cost(loop)}) "
    tests = [
        test for condition in loop.conditions for test in COMPARISON.finditer(code, condition.start, condition.stop)
    ]
    for index, test in enumerate(tests[:MAX_TESTS]):
        yield test.start(), f"{test[0]} EMU_GAP({number}, {index}) "


def _bodies(opening: re.Pattern[str], code: str) -> list[range]:
    return [range(found.end(), _end(code, found.end())) for found in opening.finditer(code)]


def _statement(code: str, start: int) -> range:
    """Up to its first semicolon or closing brace, so an `else` is left out."""
    return range(start, _end(code, start, ";}"))


def _end(code: str, start: int, stops: str = "") -> int:
    """Where the brackets around `start` close, or one of `stops` comes outside any further brackets."""
    depth = 0
    for delimiter in DELIMITER.finditer(code, start):
        depth += (delimiter[0] in "([{") - (delimiter[0] in ")]}")
        if depth < 0 or (depth == 0 and delimiter[0] in stops):
            return delimiter.start()
    return len(code)
