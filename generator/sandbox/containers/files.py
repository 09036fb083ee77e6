"""Lets a container's user reach the files that its worker made, and measures what its jobs have left."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from generator.contract import Failure, FailureError

IMAGE_USER = 10001
DEPTH = 100  # the walk takes a descriptor and a stack frame for each level


def user() -> tuple[int, int]:
    """The worker's own user and group, so that each can use the other's files, but never root."""
    return (os.geteuid(), os.getegid()) if os.geteuid() else (IMAGE_USER, IMAGE_USER)


def hand_over(path: Path, mount: Path) -> None:
    """Where the worker is root, give the container's user `path`, all that is in it, and the way to it from `mount`."""
    path, mount = path.resolve(), mount.resolve()
    if os.geteuid() or not path.is_relative_to(mount) or not path.exists():
        return
    for step in (path, *path.parents):
        if step.is_relative_to(mount):
            os.chown(step, *user(), follow_symlinks=False)
    for folder, name in _entries(path):
        with suppress(FileNotFoundError):
            os.chown(name, *user(), dir_fd=folder, follow_symlinks=False)


def bytes_under(path: Path) -> int:
    total = 0
    for folder, name in _entries(path):
        with suppress(OSError):  # other jobs are at work here
            total += 512 * os.lstat(name, dir_fd=folder).st_blocks
    return total


def _entries(path: Path) -> Iterator[tuple[int, str]]:
    """Names with their open folders, so that no link that a job has planted is followed."""
    for inside, folders, files, folder in os.fwalk(path) if path.is_dir() else ():
        if inside.count("/") > len(path.parts) + DEPTH:
            raise FailureError(Failure("A", "crash", f"A job nested folders more than {DEPTH} deep."))
        yield from ((folder, name) for name in folders + files)
