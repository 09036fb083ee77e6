"""Copies a run's task folder to where the user wants it, without losing anything that is there."""

import filecmp
import os
import shutil
from argparse import ArgumentTypeError
from itertools import count
from pathlib import Path

from generator.workflow.documents.trace import TITLE
from generator.workflow.project import GENERATED


def output_folder(text: str) -> Path:
    """The argparse type of --out, so that a folder that will not do is refused before the run and not after it."""
    out = Path(text).expanduser().absolute()
    nearest = next(path for path in [out, *out.parents] if os.path.lexists(path))
    if not nearest.is_dir() or not os.access(nearest, os.R_OK | os.W_OK | os.X_OK):
        raise ArgumentTypeError(f"{nearest} is not a folder that you can write to")
    if out.exists() and any(out.iterdir()) and not _is_delivery(out):
        raise ArgumentTypeError(f"{out} already holds other files; name a new or empty folder")
    return out


def deliver(task: Path, out: Path) -> Path | None:
    """Whatever would be replaced or left stale moves to a new folder in `out`, which is returned."""
    out.mkdir(parents=True, exist_ok=True)
    fresh = {path.name: path for path in task.iterdir() if not _same_file(path, out / path.name)}
    stale = [out / name for name in sorted({*fresh, *GENERATED}) if os.path.lexists(out / name)]
    stale = [path for path in stale if not _same_file(task / path.name, path)]
    aside = unused_name(out / "previous") if stale else None
    if aside:
        aside.mkdir()
        for path in stale:
            path.rename(aside / path.name)
    for name, path in fresh.items():
        (shutil.copytree if path.is_dir() else shutil.copy)(path, out / name)
    return aside


def unused_name(stem: Path) -> Path:
    return next(path for number in count(1) if not os.path.lexists(path := stem.with_name(f"{stem.name}-{number}")))


def _is_delivery(folder: Path) -> bool:
    trace = folder / "trace.md"
    return trace.is_file() and trace.read_bytes().startswith(TITLE.encode())


def _same_file(ours: Path, theirs: Path) -> bool:
    return ours.is_file() and theirs.is_file() and filecmp.cmp(ours, theirs, shallow=False)
