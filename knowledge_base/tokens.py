"""Text to search terms: English stems, Chinese bigrams, and identifiers both whole and in parts."""

import re
import unicodedata
from collections import Counter
from functools import lru_cache
from itertools import chain

from whoosh.lang.porter import stem

_HAN = "\u3400-\u9fff\uf900-\ufaff"
_HAN_RUN = re.compile(f"[{_HAN}]+")
_WORD = re.compile(rf"[^\W{_HAN}]+(?:(?:[.-]|::)[^\W{_HAN}]+)*")
_SEPARATOR = re.compile(r"[.:-]+")
# A short number belongs to its letters (fp16, L1); a long one means something alone (Ascend950, E507035).
_PART = re.compile(r"(?:[A-Z]+(?![a-z])|[A-Z]?[a-z]+)(?:\d\d?(?!\d))?|\d+")
_LONGEST_TERM = 64

_FILLER = frozenset(
    re.findall(
        r"\w+",
        """a about an and any are as at be by can do does for from has have how i if in into is it its me my of on or
        should so than that the their then there these this to was we what when where which why will with you your""",
    )
)


def count_terms(text: str) -> Counter[str]:
    """The terms under which a text is found. Lone Chinese characters are there for one-character queries."""
    text = unicodedata.normalize("NFKC", text)
    runs = _HAN_RUN.findall(text)
    return Counter(chain(*map(_word_terms, _WORD.findall(text)), *map(_bigrams, runs), *runs))


def query_terms(text: str) -> list[str]:
    """The distinct terms to look for. Nothing in the text is an operator."""
    return list(dict.fromkeys(map(_stem, query_words(text))))


def query_words(text: str) -> list[str]:
    """The query's terms before stemming."""
    text = unicodedata.normalize("NFKC", text)
    words = [form for word in _WORD.findall(text) for form in _forms(word)]
    words += [gram for run in _HAN_RUN.findall(text) for gram in _bigrams(run) or [run]]
    return [word for word in words if word not in _FILLER] or words


def is_chinese(term: str) -> bool:
    return bool(_HAN_RUN.match(term))


@lru_cache(maxsize=100_000)
def _word_terms(word: str) -> tuple[str, ...]:
    return tuple(map(_stem, _forms(word)))


def _forms(word: str) -> list[str]:
    """`AscendC::DataCopy` gives ascendcdatacopy, ascendc, datacopy, ascend, data and copy."""
    names = _SEPARATOR.split(word)
    parts = _PART.findall(word) if word.isascii() else word.split("_")
    pieces = [piece for piece in names + parts if len(piece) > 1]
    forms = (form.replace("_", "").casefold()[:_LONGEST_TERM] for form in ["".join(names), *pieces])
    return list(dict.fromkeys(filter(None, forms)))


def _stem(form: str) -> str:
    return stem(form) if len(form) > 3 and form.isascii() and form.isalpha() else form


def _bigrams(run: str) -> list[str]:
    return [run[start : start + 2] for start in range(len(run) - 1)]


def units(text: str) -> tuple[str, ...]:
    return tuple(query_terms(text))


def initials(text: str) -> str:
    return text[:2].casefold()
