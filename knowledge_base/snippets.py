"""The passage of a card that best shows why it matched, as plain text and the spans to highlight."""

import re
from itertools import islice

from knowledge_base import tokens

LENGTH = 240
_LEAD = 60
_MATCHES_CONSIDERED = 100

Span = tuple[int, int]

_MARKUP = re.compile(r"^ *+(?:```.*|#+ .*|[-*>] |[-|: ]{4,}+$)|\]\([^()\s]*\)|\[(?=[^\[\]\n]*\]\()|\*\*|[`|]", re.M)


def plain(markdown: str) -> str:
    """Prose and code on one line, without headings or the commonest markup."""
    return " ".join(_MARKUP.sub("", markdown).split())


def pattern_for(query: str) -> re.Pattern[str]:
    """Finds the query's words, inflected or inside an identifier."""
    words = sorted({*tokens.query_words(query), *tokens.query_terms(query)}, key=len, reverse=True)
    chinese = "|".join(word for word in words if tokens.is_chinese(word)) or "(?!)"
    other = "|".join(re.escape(word) for word in words if not tokens.is_chinese(word)) or "(?!)"
    ending = "(?:e?s|e?d|e|ing|ions?|ations?|ments?)?"
    start, end = "(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z]))", "(?![a-z])"
    # A lookahead, because bigrams overlap.
    return re.compile(f"(?=({chinese}|{start}(?i:(?:{other}){ending}){end}))")


def highlights(text: str, pattern: re.Pattern[str]) -> list[Span]:
    spans: list[Span] = []
    for match in islice(pattern.finditer(text), _MATCHES_CONSIDERED):
        start, end = match.span(1)
        if spans and start <= spans[-1][1]:
            start, end = spans[-1][0], max(end, spans.pop()[1])
        spans.append((start, end))
    return spans


def excerpt(text: str, pattern: re.Pattern[str]) -> str:
    """The earliest stretch of `text` with the most distinct matches."""
    spans = highlights(text, pattern)

    def variety(start: int) -> int:
        return len({text[left:right].casefold() for left, right in spans if start <= left and right <= start + LENGTH})

    start = max([0, *(max(left - _LEAD, 0) for left, _ in spans)], key=variety)
    if start:
        start = text.find(" ", start, start + _LEAD) + 1 or start
    return ("… " if start else "") + shorten(text[start:], LENGTH)


def shorten(text: str, length: int) -> str:
    if len(text) <= length:
        return text
    space = text.rfind(" ", length - 20, length)
    return text[: space if space > 0 else length] + " …"
