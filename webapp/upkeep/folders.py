"""Reads folders for a backup while other processes write to them."""

import os
import stat
from collections.abc import Callable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import IO, NamedTuple

from webapp.upkeep.tarball import FILES, Member

_CHUNK = 2**20


class Folder(NamedTuple):
    name: str  # its path in the data folder
    left_out: tuple[str, ...] = ()  # patterns for names directly inside it


class _Held(NamedTuple):
    status: os.stat_result
    offset: int
    size: int


class Reader:
    """A folder that may change is held first: copied aside, as it is at one moment, into one scratch file."""

    def __init__(self, home: Path, scratch: IO[bytes], warn: Callable[[str], None]) -> None:
        self._home, self._scratch, self._warn = home, scratch, warn
        self._held: dict[Folder, dict[str, _Held]] = {}

    def hold(self, folder: Folder) -> None:
        """A second call copies only what has changed, and so is quick enough to make under a lock."""
        earlier, held = self._held.get(folder, {}), {}
        for name, status in self._walk(folder):
            with suppress(FileNotFoundError):
                unchanged = name in earlier and stamp(earlier[name].status) == stamp(status)
                held[name] = earlier[name] if unchanged else self._copy(name, status)
        self._held[folder] = held

    def members(self, folder: Folder) -> Iterator[Member]:
        if folder in self._held:
            for name, (status, offset, size) in self._held[folder].items():
                self._scratch.seek(offset)
                yield _member(name, status, self._scratch, size)
            return
        for name, status in self._walk(folder):
            if stat.S_ISDIR(status.st_mode):
                yield _member(name, status, None, 0)
                continue
            with suppress(FileNotFoundError), (self._home / name).open("rb") as file:
                yield _member(name, status, file, os.fstat(file.fileno()).st_size)

    def _copy(self, name: str, status: os.stat_result) -> _Held:
        offset = self._scratch.seek(0, os.SEEK_END)
        if stat.S_ISREG(status.st_mode):
            with (self._home / name).open("rb") as file:
                while chunk := file.read(_CHUNK):
                    self._scratch.write(chunk)
        return _Held(status, offset, self._scratch.tell() - offset)

    def _walk(self, folder: Folder) -> Iterator[tuple[str, os.stat_result]]:
        """Files and empty folders. The folder itself may be a link to another disk, but no link in it is followed."""
        with suppress(FileNotFoundError):
            entries = list(os.scandir(f"{self._home}/{folder.name}"))
            if not entries:
                yield folder.name, (self._home / folder.name).stat()
            for entry in entries:
                if not any(fnmatchcase(entry.name, pattern) for pattern in folder.left_out):
                    yield from self._visit(entry, f"{folder.name}/{entry.name}".lstrip("/"))

    def _visit(self, entry: os.DirEntry[str], name: str) -> Iterator[tuple[str, os.stat_result]]:
        if entry.is_dir(follow_symlinks=False):
            yield from self._walk(Folder(name))
        elif entry.is_file(follow_symlinks=False):
            with suppress(FileNotFoundError):
                yield name, entry.stat()
        else:
            self._warn(f"{name} is left out, because it is a link or a special file.")


def stamp(status: os.stat_result) -> tuple[int, int, int]:
    return status.st_ino, status.st_ctime_ns, status.st_size


def _member(name: str, status: os.stat_result, content: IO[bytes] | None, size: int) -> Member:
    content = None if stat.S_ISDIR(status.st_mode) else content
    return Member(f"{FILES}/{name}", content, size, status.st_mtime, bool(status.st_mode & stat.S_IXUSR))
