"""The folder of cards: where an id leads, and reads and writes that stay inside it."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from knowledge_base import cards
from knowledge_base.errors import BrokenCardError, NoSuchCardError

MAX_CARD_BYTES = 2**20
RESERVED = ("index.md", "log.md")

# Changes whenever the file does: modification time, status-change time and size.
Stamp = tuple[int, int, int]

# Not hidden (which rules out "." and ".."), and free of control characters and undecodable bytes.
_NAME = re.compile(r"(?!\.)[^/\\\x00-\x1f\ud800-\udfff]+")


class Bundle:
    def __init__(self, root: Path) -> None:
        root.mkdir(parents=True, exist_ok=True)
        self.root = root.resolve()

    def path(self, card_id: str) -> Path:
        """The file for an id. It need not exist, but it is inside the bundle and no link leads to it."""
        names = f"{card_id}.md".split("/")
        if names[-1] in RESERVED or not all(_NAME.fullmatch(name) and len(name.encode()) < 256 for name in names):
            raise NoSuchCardError(f"{card_id!r} is not a card id: use a card's path inside the bundle.")
        path = self.root.joinpath(*names)
        if os.path.realpath(path) != str(path):
            raise NoSuchCardError(f"{card_id!r} leads through a symbolic link, which is never followed.")
        return path

    def read(self, card_id: str) -> cards.Card:
        path = self.path(card_id)
        if not os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises on an over-long path
            raise NoSuchCardError(f"There is no card {card_id!r}.")
        try:
            return cards.parse(card_id, _read_text(path))
        except BrokenCardError as error:
            raise BrokenCardError(f"{card_id}.md: {error}") from None

    def write(self, card_id: str, text: str) -> None:
        write_atomically(self.path(card_id), text.encode())

    def scan(self) -> dict[str, Stamp]:
        """The id and stamp of every card on disk."""
        return dict(_scan(str(self.root), ""))


def write_atomically(path: Path, content: bytes) -> None:
    """Readers, and whoever comes after a crash, see the old file or the new one. Hold the library's lock."""
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_name(".unfinished")
    unfinished.unlink(missing_ok=True)
    with unfinished.open("xb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    unfinished.replace(path)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def _read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_CARD_BYTES:
            raise BrokenCardError(f"the file is larger than {MAX_CARD_BYTES // 2**20} MiB")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise BrokenCardError(f"the file is not UTF-8 (at byte {error.start}); save it as UTF-8") from None
    except OSError as error:
        raise BrokenCardError(f"the file cannot be read: {error.strerror}") from None


def _scan(folder: str, prefix: str) -> Iterator[tuple[str, Stamp]]:
    try:
        entries = [entry for entry in os.scandir(folder) if _NAME.fullmatch(entry.name)]
    except (FileNotFoundError, PermissionError):
        return
    for entry in entries:
        if entry.is_dir(follow_symlinks=False):
            yield from _scan(entry.path, f"{prefix}{entry.name}/")
        elif entry.name.endswith(".md") and entry.name not in RESERVED and entry.is_file(follow_symlinks=False):
            try:
                status = entry.stat()
            except FileNotFoundError:  # an editor or git is at work
                continue
            yield prefix + entry.name[:-3], (status.st_mtime_ns, status.st_ctime_ns, status.st_size)
