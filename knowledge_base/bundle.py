"""The folder of cards: where an id leads, and reads and writes that stay inside it."""

import os
import re
import stat
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path

from knowledge_base import batches, cards, durable
from knowledge_base.catalog import Stamp
from knowledge_base.errors import BrokenCardError, NoSuchCardError

MAX_CARD_BYTES = 2**20
_LONGEST_PATH = 4096
RESERVED = ("index.md", "log.md")

# Not hidden (which rules out "." and ".."), and free of control characters and undecodable bytes.
_NAME = re.compile(r"(?!\.)[^/\\\x00-\x1f\ud800-\udfff]+")


class Bundle:
    def __init__(self, root: Path) -> None:
        root.mkdir(parents=True, exist_ok=True)
        self.root = root.resolve()
        self.touched: set[str] = set()  # the ids written through this object, until the library indexes them

    def path(self, card_id: str) -> Path:
        """The file for an id. It need not exist."""
        if f"{card_id}.md".rpartition("/")[2] in RESERVED:
            raise NoSuchCardError(f"{card_id!r} is not a card id: every folder keeps that name for its own use.")
        return self.file(f"{card_id}.md")

    def file(self, name: str) -> Path:
        """Any file by its path. It need not exist, but it is inside the bundle and no link leads to it."""
        names, shown = name.split("/"), name.removesuffix(".md")
        if len(name) > _LONGEST_PATH or not all(_NAME.fullmatch(part) and len(part.encode()) < 256 for part in names):
            raise NoSuchCardError(f"{shown!r} is not a card id: use a card's path inside the bundle.")
        steps = [f"{self.root}/{step}" for step in accumulate(names, "{}/{}".format)]
        if any(map(os.path.islink, steps)):
            raise NoSuchCardError(f"{shown!r} leads through a symbolic link, which is never followed.")
        return Path(steps[-1])

    def read(self, card_id: str) -> cards.Card:
        text = self.read_text(card_id)
        with _naming(card_id):
            return cards.parse(card_id, text)

    def read_text(self, card_id: str) -> str:
        """The file's text, even if its front matter is broken."""
        path = self.path(card_id)
        if not os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises on an over-long path
            raise NoSuchCardError(f"There is no card {card_id!r}.")
        with _naming(card_id):
            return _read_text(path)

    def write(self, card_id: str, text: str) -> None:
        self.write_many({card_id: text})

    def write_many(self, texts: Mapping[str, str | bytes], log: str = "") -> None:
        """Each card is replaced whole, and all are on the disk when this returns. `log` is their line in log.md."""
        files = {
            self.path(card_id): text.encode() if isinstance(text, str) else text for card_id, text in texts.items()
        }
        self.touched.update(texts)
        if files and log:
            batches.write(self.root, files, log)
        else:
            durable.write_all(files)

    def delete(self, card_id: str) -> None:
        path = self.path(card_id)
        self.touched.add(card_id)
        path.unlink()
        durable.flush(path.parent)

    def scan(self, under: str = "") -> dict[str, Stamp]:
        """The id and stamp of every card at or under a path in the bundle."""
        if not under:
            return dict(_scan(str(self.root), ""))
        try:
            path = self.file(under)
            status = path.lstat()
        except (NoSuchCardError, OSError):
            return {}
        if stat.S_ISREG(status.st_mode) and _names_a_card(path.name):
            return {under[:-3]: _stamp(status)}
        return dict(_scan(str(path), f"{under}/"))


@contextmanager
def _naming(card_id: str) -> Iterator[None]:
    try:
        yield
    except BrokenCardError as error:
        raise BrokenCardError(f"{card_id}.md: {error}") from None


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
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return
    for entry in entries:
        if entry.is_dir(follow_symlinks=False):
            yield from _scan(entry.path, f"{prefix}{entry.name}/")
        elif _names_a_card(entry.name) and entry.is_file(follow_symlinks=False):
            try:
                status = entry.stat()
            except (FileNotFoundError, PermissionError):  # an editor or git is at work
                continue
            yield prefix + entry.name[:-3], _stamp(status)


def _names_a_card(name: str) -> bool:
    return name.endswith(".md") and name not in RESERVED


def _stamp(status: os.stat_result) -> Stamp:
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size
