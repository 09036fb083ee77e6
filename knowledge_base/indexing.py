"""Turns cards into segments: a few in this process, and many in helper processes, one for each core."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from itertools import cycle, islice
from pathlib import Path
from typing import IO

import msgspec
from msgspec.structs import replace

from knowledge_base import cards, segments, weights
from knowledge_base.bundle import Bundle
from knowledge_base.catalog import Entry, Stamp
from knowledge_base.errors import CardError

# Told how many cards are indexed, and of how many.
Progress = Callable[[int, int], None]

_CARDS_PER_SEGMENT = 250
_MAX_HELPERS = 8

_Chunk = list[tuple[str, Stamp]]


def build(bundle: Bundle, folder: Path, stamps: Mapping[str, Stamp], progress: Progress | None) -> list[str]:
    """The names of new segments in `folder` that together hold these cards."""
    folder.mkdir(parents=True, exist_ok=True)
    ordered = sorted(stamps.items())
    chunks = [ordered[start : start + _CARDS_PER_SEGMENT] for start in range(0, len(ordered), _CARDS_PER_SEGMENT)]
    helpers = min(len(os.sched_getaffinity(0)), _MAX_HELPERS, len(chunks) // 2)
    names = []
    for name in _in_helpers(bundle, folder, chunks, helpers) if helpers > 1 else _here(bundle, folder, chunks):
        names.append(name)
        if progress:
            progress(min(len(names) * _CARDS_PER_SEGMENT, len(ordered)), len(ordered))
    return names


def _here(bundle: Bundle, folder: Path, chunks: list[_Chunk]) -> Iterator[str]:
    for chunk in chunks:
        yield segments.build(folder, (_document(bundle, card_id, stamp) for card_id, stamp in chunk))


def _document(bundle: Bundle, card_id: str, stamp: Stamp) -> segments.Document:
    from knowledge_base import remarks  # a search does not need its patterns compiled

    text = ""
    try:
        text = bundle.read_text(card_id)
        card = cards.parse(card_id, text)
    except CardError as error:
        cause = str(error).removeprefix(f"{card_id}.md: ")
        return Entry(card_id, stamp, remarks.on_unreadable(text, cause), problem=f"{card_id}.md: {cause}"), {}, b""
    entry = replace(Entry.of(card, stamp), remarks=remarks.on_card(card), stale_after=remarks.stale_after(card))
    return entry, weights.weigh(card), text.encode()


def _in_helpers(bundle: Bundle, folder: Path, chunks: list[_Chunk], count: int) -> Iterator[str]:
    with ExitStack() as stack:
        answers = [stack.enter_context(_helper(bundle, folder, chunks[turn::count])) for turn in range(count)]
        for answer in islice(cycle(answers), len(chunks)):
            if not (name := answer.readline().decode().strip()):
                raise OSError("A process that was indexing cards ended early.")
            yield name


@contextmanager
def _helper(bundle: Bundle, folder: Path, chunks: list[_Chunk]) -> Iterator[IO[bytes]]:
    """A plain process, because multiprocessing would fork a threaded server or run the caller's script again.

    If we are killed, it ends at its next answer, on the closed pipe.
    """
    command = [sys.executable, "-m", __name__, str(bundle.root), str(folder.resolve())]
    packages = Path(__file__).parent.parent
    with subprocess.Popen(command, cwd=packages, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdin and process.stdout
        with process.stdin:
            process.stdin.write(msgspec.msgpack.encode(chunks))
        yield process.stdout


def _help(root: str, folder: str) -> None:
    chunks = msgspec.msgpack.decode(sys.stdin.buffer.read(), type=list[_Chunk])
    for name in _here(Bundle(Path(root)), Path(folder), chunks):
        print(name, flush=True)


if __name__ == "__main__":
    import signal

    for number in (signal.SIGPIPE, signal.SIGINT):  # end without a traceback
        signal.signal(number, signal.SIG_DFL)
    _help(*sys.argv[1:])
