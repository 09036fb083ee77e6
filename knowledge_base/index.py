"""The search index, which can be thrown away at any time. This is the one module that knows how Whoosh stores it."""

import threading
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

import msgspec
from whoosh import columns, fields, formats, index, writing
from whoosh.codec.whoosh3 import W3Codec

from knowledge_base.catalog import Entry

# Raise it with any change to the tokens, the weights, Entry or how a card is parsed: the index is then rebuilt.
VERSION = 1

Weights = dict[str, float]

_decode_entry = msgspec.msgpack.Decoder(Entry).decode


class _WeightedTerms(fields.FieldType):
    """A field that is given its terms and their weights, in place of text to analyse."""

    def __init__(self) -> None:
        super().__init__(formats.Existence(), analyzer=None)

    def index(self, value: Weights, **kwargs: Any) -> Iterator[tuple[bytes, int, float, bytes]]:
        return ((term.encode(), 1, weight, b"") for term, weight in value.items())


class _Codec(W3Codec):
    # The weights already allow for length. Whoosh would look one up for each posting, which doubles a build's time.
    length_stats = False


class Snapshot:
    """The index as of one commit. Later writes do not disturb it, and threads can share it."""

    def __init__(self, reader: Any) -> None:
        self._lock = threading.Lock()  # Whoosh's readers seek in shared files
        self._segments = [(segment, first) for segment, first in reader.leaf_readers() if segment.doc_count_all()]
        self.entries: dict[int, Entry] = {}  # by document number
        for segment, first in self._segments:
            for number, packed in enumerate(segment.column_reader("entry", translate=False)):
                if not segment.is_deleted(number):
                    self.entries[first + number] = _decode_entry(packed)

    def frequency(self, term: str) -> int:
        """How many cards have the term, counting replaced versions until their segment is merged."""
        with self._lock:
            return sum(segment.doc_frequency("terms", term) for segment, _ in self._segments)

    def postings(self, term: str) -> dict[int, float]:
        """The term's weight in each card that has it, by document number."""
        weights = {}
        with self._lock:
            for segment, first in self._segments:
                if ("terms", term) in segment:
                    matcher = segment.postings("terms", term)
                    while matcher.is_active():
                        weights[first + matcher.id()] = matcher.weight()
                        matcher.next()
        return weights


class Index:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._name = f"v{VERSION}"
        self._cached: tuple[object, Snapshot] | None = None

    def snapshot(self) -> Snapshot | None:
        """The latest commit, or None if the index is missing, damaged or of another version."""
        try:
            commit = [(path.name, path.stat().st_mtime_ns) for path in self._folder.glob(f"_{self._name}_*.toc")]
            cached = self._cached
            if not cached or cached[0] != commit:
                cached = self._cached = commit, Snapshot(self._open().reader())
        except Exception:  # Whoosh meets damage with anything from EOFError to UnpicklingError
            return None
        return cached[1]

    def update(self, stale: Collection[int] | None, added: Iterable[tuple[Entry, Weights]]) -> None:
        """Remove the `stale` documents (None: all of them) and add others, in one commit. Hold the library's lock."""
        writer = (self._open() if self.snapshot() else self._create()).writer(codec=_Codec(), limitmb=256)
        try:
            for number in stale or ():
                writer.delete_document(number)
            for entry, weights in added:
                writer.add_document(entry=msgspec.msgpack.encode(entry), terms=weights)
        except BaseException:
            writer.cancel()
            raise
        writer.commit(mergetype=writing.CLEAR if stale is None else writing.MERGE_SMALL)

    def _open(self) -> Any:
        return index.open_dir(str(self._folder), indexname=self._name)

    def _create(self) -> Any:
        self._folder.mkdir(parents=True, exist_ok=True)
        for leftover in self._folder.iterdir():
            if leftover.is_file():
                leftover.unlink()
        entry = fields.COLUMN(columns.VarBytesColumn(allow_offsets=False))
        return index.create_in(str(self._folder), fields.Schema(entry=entry, terms=_WeightedTerms()), self._name)
