"""Reads what a job left behind: regular files only, up to a size, and never through a link."""

import os
import shutil
import stat
import subprocess
from contextlib import ExitStack
from pathlib import Path, PurePath
from typing import BinaryIO

from generator.contract import Failure, FailureError
from generator.sandbox.job import MIB

LIMIT = 16 * MIB


def open_file(folder: Path, name: str | PurePath, limit: int = LIMIT) -> BinaryIO:
    """Open `name` under `folder`. The folder is trusted, and no part of the name is."""
    try:
        descriptor = _open_beneath(folder, PurePath(name))
    except (OSError, ValueError) as error:
        raise _refusal(name, "is missing, is a link or lies outside the job's folder") from error
    status = os.fstat(descriptor)
    if stat.S_ISREG(status.st_mode) and status.st_size <= limit:
        return os.fdopen(descriptor, "rb")
    os.close(descriptor)
    raise _refusal(name, f"is larger than {limit:,} bytes" if status.st_size > limit else "is not a regular file")


def read_bytes(folder: Path, name: str | PurePath, limit: int = LIMIT) -> bytes:
    with open_file(folder, name, limit) as file:
        return file.read(limit)


def read_text(folder: Path, name: str | PurePath, limit: int = LIMIT) -> str:
    return read_bytes(folder, name, limit).decode(errors="replace")


def remove_tree(folder: Path) -> None:
    """Remove a folder that jobs wrote to, if it exists."""
    try:
        shutil.rmtree(folder)
    except FileNotFoundError:
        pass
    except (OSError, RecursionError):
        # A job can leave folders without permissions, or nested too deep for shutil. Neither tool follows links.
        subprocess.run(["chmod", "-R", "u+rwx", "--", folder], check=False, capture_output=True)
        subprocess.run(["rm", "-rf", "--", folder], check=True, capture_output=True)


def _open_beneath(folder: Path, name: PurePath) -> int:
    if name.is_absolute() or ".." in name.parts:
        raise ValueError(name)
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    with ExitStack() as parents:
        for part in name.parts:
            parents.callback(os.close, descriptor)
            # Without O_NONBLOCK, opening a FIFO would wait for a writer.
            descriptor = os.open(part, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=descriptor)
    return descriptor


def _refusal(name: str | PurePath, reason: str) -> FailureError:
    return FailureError(Failure("A", "crash", f"The job's file {str(name)[:200]!r} {reason}."))
