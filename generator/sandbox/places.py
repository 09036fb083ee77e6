"""Finds the line of a submitted file that a job was running when it failed."""

import re
import traceback
from collections.abc import Iterable, Sequence
from pathlib import Path

DUMPED_FRAME = re.compile(rb'^  File "(.*)", line (\d+) in ', re.MULTILINE)


def of_exception(error: BaseException, submitted: Sequence[Path]) -> str | None:
    frames = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
    return _deepest(reversed(frames), submitted)


def of_dump(dump: bytes, submitted: Sequence[Path]) -> str | None:
    """Read faulthandler's output, which lists the deepest frame first and escapes what is not ASCII."""
    frames = [(file.decode("unicode_escape", "replace"), line.decode()) for file, line in DUMPED_FRAME.findall(dump)]
    return _deepest(frames, submitted)


def _deepest(frames: Iterable[tuple[str, int | str]], submitted: Sequence[Path]) -> str | None:
    for file, line in frames:
        for root in submitted:
            if Path(file).is_relative_to(root):
                return f"{root.name if Path(file) == root else Path(file).relative_to(root)}:{line}"
    return None
