"""A segment: the entries, postings and texts of some cards, in one memory-mapped file that never changes."""

import mmap
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, lru_cache
from hashlib import blake2b
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple
from uuid import uuid4

import msgspec
import numpy as np

from knowledge_base.catalog import Entry

SUFFIX = ".segment"
_CACHED_COLUMNS = 128

Weights = dict[str, int]  # for each term, 32 bits whose meaning is up to the ranking
Document = tuple[Entry, Weights, bytes]  # with the card's text, for grep
Array = np.ndarray[Any, Any]


class _Postings(NamedTuple):
    terms: Array
    starts: Array
    cards: Array
    weights: Array


class _Arrays(NamedTuple):
    """The file holds their lengths and then each in turn, the widest first so that all are aligned."""

    terms: Array  # sorted keys
    starts: Array  # where each term's postings begin, and where the last one's end
    text_starts: Array  # where each card's text begins, and where the last one's ends
    cards: Array  # for each posting, a place in `entries`
    weights: Array
    entries: Array  # MessagePack
    texts: Array  # each ends with a line break of ours


_DTYPES = ("<u8", "<i8", "<i8", "<i4", "<u4", "u1", "u1")


class Segment:
    def __init__(self, path: Path) -> None:
        """Raises OSError or ValueError if the file is missing or damaged."""
        self.name = path.name
        self.arrays = _read(path)
        self.entries = msgspec.msgpack.decode(self.arrays.entries.data, type=list[Entry])
        self.column = lru_cache(_CACHED_COLUMNS)(_columns_of(self.entries))

    @cached_property
    def places(self) -> dict[str, int]:
        return {entry.id: place for place, entry in enumerate(self.entries)}

    def text(self, first: int, last: int) -> memoryview:
        """The texts of the cards at these places and between them, with a line break from one to the next."""
        starts = self.arrays.text_starts
        return self.arrays.texts[starts[first] : starts[last + 1] - 1].data

    def postings(self, key: np.uint64) -> tuple[Array, Array]:
        terms, starts, _, cards, weights, *_ = self.arrays
        slot = terms.searchsorted(key)
        found = slice(starts[slot], starts[slot + 1]) if slot < len(terms) and terms[slot] == key else slice(0)
        return cards[found], weights[found]


def term_keys(terms: Iterable[str]) -> Array:
    """Terms are stored as 64-bit digests, which numpy can sort, search and merge."""
    digests = (blake2b(term.encode(errors="surrogatepass"), digest_size=8).digest() for term in terms)
    return np.frombuffer(b"".join(digests), "<u8")


def build(folder: Path, documents: Iterable[Document]) -> str:
    """Write a segment, and return its name."""
    slots: dict[str, int] = defaultdict(count().__next__)
    entries, texts, sizes, posted, weights = [], [], [], [], []
    for entry, weighted, text in documents:
        entries.append(entry)
        texts.append(text)
        sizes.append(len(weighted))
        posted.append(np.fromiter(map(slots.__getitem__, weighted), np.intp))
        weights.append(np.fromiter(weighted.values(), np.uint32))
    terms, ranks = np.unique(term_keys(slots), return_inverse=True)
    ranked = ranks[np.concatenate(posted)]
    order = ranked.argsort(kind="stable")
    cards = np.repeat(np.arange(len(entries)), sizes)
    starts = _starts(np.bincount(ranked))
    return _write(folder, _Postings(terms, starts, cards[order], np.concatenate(weights)[order]), entries, texts)


def merge(folder: Path, parts: Sequence[tuple[Segment, Array]]) -> str:
    """Write one segment with the cards that each part's mask keeps. The parts are sorted, so postings only move."""
    kept = [_kept(segment.arrays, mask) for segment, mask in parts]
    terms = np.sort(np.concatenate([part.terms for part in kept]))
    terms = np.delete(terms, np.flatnonzero(terms[1:] == terms[:-1]))
    counts = np.zeros(len(terms), np.int64)
    for part in kept:
        counts[terms.searchsorted(part.terms)] += np.diff(part.starts)
    starts = _starts(counts)
    cards, weights, free = np.empty(starts[-1], np.int32), np.empty(starts[-1], np.uint32), starts.copy()
    entries: list[Entry] = []
    texts: list[memoryview] = []
    for part, (segment, mask) in zip(kept, parts, strict=True):
        slots, sizes = terms.searchsorted(part.terms), np.diff(part.starts)
        places = np.repeat(free[slots] - part.starts[:-1], sizes) + np.arange(len(part.cards))
        cards[places], weights[places] = part.cards + len(entries), part.weights
        free[slots] += sizes
        entries += [segment.entries[place] for place in np.flatnonzero(mask)]
        texts += [segment.text(place, place) for place in np.flatnonzero(mask).tolist()]
    return _write(folder, _Postings(terms, starts, cards, weights), entries, texts)


def _kept(arrays: _Arrays, mask: Array) -> _Postings:
    """The postings of the cards in the mask, renumbered, without the terms that only other cards had."""
    if mask.all():
        return _Postings(arrays.terms, arrays.starts, arrays.cards, arrays.weights)
    keep = mask[arrays.cards]
    counts = np.diff(_starts(keep)[arrays.starts])
    cards = _starts(mask).astype(np.int32)[arrays.cards[keep]]
    used = counts > 0
    return _Postings(arrays.terms[used], _starts(counts[used]), cards, arrays.weights[keep])


def _columns_of(entries: list[Entry]) -> Callable[[Callable[[Entry], Any]], Array]:
    """Not a method: a segment whose cache referred back to it would keep its deleted file mapped."""
    return lambda value_of: np.array(list(map(value_of, entries)))


def _starts(counts: Array) -> Array:
    return np.concatenate([[0], counts.cumsum()])


def _write(folder: Path, postings: _Postings, entries: list[Entry], texts: Sequence[bytes | memoryview]) -> str:
    arrays = _Arrays(
        **postings._asdict(),
        text_starts=_starts(np.array([len(text) + 1 for text in texts], np.int64)),
        entries=np.frombuffer(msgspec.msgpack.encode(entries), np.uint8),
        texts=np.frombuffer(b"\n".join([*texts, b""]), np.uint8),
    )
    path = folder / f"{uuid4().hex}{SUFFIX}"
    with path.open("xb") as file:
        file.write(np.array([len(array) for array in arrays], "<i8").data)
        for array, dtype in zip(arrays, _DTYPES, strict=True):
            file.write(array.astype(dtype, copy=False).data)
    return path.name


def _read(path: Path) -> _Arrays:
    with path.open("rb") as file:
        content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    lengths = np.frombuffer(content, "<i8", len(_DTYPES))
    arrays, offset = [], lengths.nbytes
    for length, dtype in zip(lengths, _DTYPES, strict=True):
        arrays.append(np.frombuffer(content, dtype, length, offset))
        offset += arrays[-1].nbytes
    return _Arrays(*arrays)
