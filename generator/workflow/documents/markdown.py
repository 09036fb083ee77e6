"""Markdown in which submitted text stays text."""

import html
import re
from collections.abc import Iterable, Sequence


def code(text: str) -> str:
    """One line of literal text."""
    line = " ".join(text.split())
    ticks = "`" * (_longest_backticks(line) + 1)
    return f"{ticks} {line} {ticks}" if "`" in line or not line else f"`{line}`"


def plain(text: str) -> str:
    """One line of prose in which nothing is markup."""
    return re.sub(r"[\\`*\[\]]", r"\\\g<0>", html.escape(" ".join(text.split()), quote=False))


def fenced(text: str, language: str = "text") -> str:
    """Literal text, exactly, in a fence that nothing inside it can close."""
    fence = "`" * max(3, _longest_backticks(text) + 1)
    return f"{fence}{language}\n{text}\n{fence}"


def bullets(items: Iterable[tuple[str, str]]) -> str:
    return "\n".join(f"- {label}: {value}" for label, value in items)


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)


def document(blocks: Iterable[str]) -> str:
    return "\n\n".join(filter(None, blocks)) + "\n"


def _longest_backticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
