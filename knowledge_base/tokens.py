"""Text to search terms: English stems, Chinese characters and their pairs, and identifiers whole and in parts."""

import re
from functools import lru_cache
from itertools import chain, pairwise
from operator import add
from unicodedata import normalize

from Stemmer import Stemmer

_HAN = "\u3400-\u9fff\uf900-\ufaff"
_HAN_RUN = re.compile(f"[{_HAN}]+")
_NAME = re.compile(rf"[^\W{_HAN}]+")
# What queries and glossary terms are made of: a word, an identifier or one Chinese character.
UNIT = re.compile(rf"[^\W_{_HAN}][^\W{_HAN}]*|[{_HAN}]")
_JOINED_NAMES = re.compile(rf"[^\W{_HAN}]+(?:(?:[ .-]|::)[^\W{_HAN}]+)*")
_JOINT = re.compile("[ .:-]+")
# A short number belongs to its letters (fp16, L1); a long one means something alone (Ascend950, E507035).
_PART = re.compile(r"(?:[A-Z]+(?![a-z])|[A-Z]?[a-z]+)(?:\d\d?(?!\d))?|\d+")
_LONGEST_TERM = 64

_FILLER = frozenset(
    re.findall(
        r"\w+",
        """a about after again also am an and any are as at be because been before being both but by can could did do
        does doing each even every few for from get gets got had has have here how i if in into is it its just know
        like me more most much must my need needs no not now of on one only or other our out over please s same should
        so some still such t than that the their them then there these they this those to too under up us use used
        uses using very want was way we were what when where whether which while who why will with without would you
        your
        的 了 吗 呢 吧 啊 是 在 和 与 或 及 把 被 给 让 我 你 它 这 那 也 都 就 还 又 很 该 要 想 着 得 地 个 有 里 从
        到 用 而 但 却 先 再 才 跟 做 会 能 去 来 么 哪 些 对 上 时 后 中 其 只 不 没 一 几 各 之 为 以 并 请""",
    )
)
# Chinese filler of several characters, which would otherwise be read as pairs that no card has.
ASKING = re.compile(
    "怎么[样办]?|怎样|如何|为?什么|可以|需要|现在|准备|帮我|应该|是否|知道|多少|希望|已经|目前|大概|分别|特别|明明|其实|一下"
)


def terms(text: str) -> list[str]:
    """The terms under which a text is found, with repeats.

    Two words in a row are also a term, spelled as one word. That is how phrases are matched, and why `DataCopy`
    finds `data copy`. Lone Chinese characters are there for words of one character.
    """
    text = normalize("NFKC", text)
    runs = _HAN_RUN.findall(text)
    phrases = [_JOINT.split(names) for names in _JOINED_NAMES.findall(text)]
    pairs = (term(a + b) for names in phrases for a, b in pairwise(names) if a[-1].isalnum() and b[0].isalnum())
    return [*chain(*map(name_terms, chain(*phrases)), *map(bigrams, runs), *runs), *pairs]


def query_terms(text: str) -> list[str]:
    """The distinct terms that say what a text is about: no filler, pairs of words or lone characters."""
    text = normalize("NFKC", text)
    names = _NAME.findall(text)
    names = [name for name in names if not is_filler(name)] or names
    grams = (bigrams(run) or [run] for run in _HAN_RUN.findall(text))
    return list(dict.fromkeys(chain(*map(name_terms, names), *grams)))


@lru_cache(maxsize=100_000)
def name_terms(name: str) -> tuple[str, ...]:
    """`DataCopyPad` and `data_copy_pad` give datacopypad, data, copy, pad, datacopy and copypad, each stemmed."""
    pieces = parts(name)
    forms = [name, *(piece for piece in pieces if len(piece) > 1), *map(add, pieces, pieces[1:])]
    return tuple(dict.fromkeys(filter(None, map(term, forms))))


def parts(name: str) -> list[str]:
    return _PART.findall(name) if name.isascii() else name.split("_")


@lru_cache(maxsize=200_000)
def term(word: str) -> str:
    """One word or identifier, without its case, underscores and ending."""
    form = word.replace("_", "").casefold()[:_LONGEST_TERM]
    # A new stemmer each time, because threads may not share one.
    return Stemmer("english", 0).stemWord(form) if len(form) > 3 and form.isascii() else form


def bigrams(run: str) -> list[str]:
    return list(map(add, run, run[1:]))


def is_chinese(text: str) -> bool:
    return bool(_HAN_RUN.match(text))


def is_filler(unit: str) -> bool:
    return unit.casefold() in _FILLER
