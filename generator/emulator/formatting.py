"""Lays out generated Ascend C for people to read."""

import re
import subprocess
from collections.abc import Iterator

import clang_format

COLUMNS = 120
# clang-format's search for the best breaks takes up to a second on one statement of a few hundred brackets.
LONG_STATEMENT = re.compile(r"""(?<=[;{}]\n) *(?=.{240})((?:(?!//|/\*|<<<)[^\n"'#{};\\])+;)$""", re.MULTILINE)
STAND_IN = re.compile(r"^( *)__long_statement_(\d+)_*;$", re.MULTILINE)
BREAK = re.compile(r"(?:,| [-+*/%&|?:=]| &&| \|\|) (?![ *])|[\w>]\((?!\))")
CONTINUATION = " " * 4


def formatted(source: str) -> str:
    if "__long_statement_" in source or not LONG_STATEMENT.search(source):
        return _clang_format(source, COLUMNS)
    statements: list[str] = []

    def set_aside(found: re.Match[str]) -> str:
        statements.append(found[1])
        return f"__long_statement_{len(statements) - 1}".ljust(COLUMNS, "_") + ";"  # too long to share a line

    rest = _clang_format(LONG_STATEMENT.sub(set_aside, _clang_format(source, columns=0)), COLUMNS)
    return STAND_IN.sub(lambda found: "\n".join(_wrapped(statements[int(found[2])], found[1])), rest)


def _wrapped(statement: str, indent: str) -> Iterator[str]:
    """Each line ends at the outermost comma, operator or call that fills at least a third of it."""
    margin = indent
    while len(margin + statement) > COLUMNS and (ends := [found.end() for found in BREAK.finditer(statement)]):
        room = COLUMNS - len(margin)
        fitting = [end for end in ends if end <= room] or ends[:1]
        full = [end for end in fitting if end >= room // 3] or fitting
        end = min(reversed(full), key=lambda end: statement.count("(", 0, end) - statement.count(")", 0, end))
        yield margin + statement[:end].rstrip()
        statement, margin = statement[end:], indent + CONTINUATION
    yield margin + statement


def _clang_format(source: str, columns: int) -> str:
    """With no limit on the columns, it only spaces and indents."""
    style = f"{{BasedOnStyle: LLVM, ColumnLimit: {columns}, SortIncludes: Never, BreakStringLiterals: false}}"
    command = [clang_format.get_executable("clang-format"), f"--style={style}", "--assume-filename=kernel.cpp"]
    return subprocess.run(command, input=source, capture_output=True, encoding="utf-8", check=True).stdout
