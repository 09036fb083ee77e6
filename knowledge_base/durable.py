"""Writing files so that a reader, or whoever comes after a crash, sees the old content or the new and nothing else."""

import os
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256
from itertools import takewhile
from pathlib import Path

# The file system serves flushes that wait together with one commit, so many files cost little more than a few.
_CONCURRENT_FLUSHES = 16


def write_atomically(path: Path, content: bytes) -> None:
    write_all({path: content})


def write_all(files: Mapping[Path, bytes]) -> None:
    """Replace the files, in order. They are on the disk when this returns. Hold the library's lock."""
    folders = {path.parent for path in files}
    absent = {above for folder in folders for above in takewhile(_is_absent, [folder, *folder.parents])}
    try:
        for folder in folders:
            folder.mkdir(parents=True, exist_ok=True)
        staged = [_stage(path, content) for path, content in files.items()]
        _each(flush, staged)
        for source, path in zip(staged, files, strict=True):
            source.replace(path)
    except BaseException:
        discard_unfinished(files)
        raise
    _each(flush, folders | {folder.parent for folder in absent})


def discard_unfinished(paths: Collection[Path]) -> None:
    """Remove what an interrupted `write_all` of these files left beside them."""
    for unfinished in filter(os.path.lexists, map(_unfinished, paths)):
        unfinished.unlink()


def flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _stage(path: Path, content: bytes) -> Path:
    unfinished = _unfinished(path)
    unfinished.unlink(missing_ok=True)
    with unfinished.open("xb") as file:
        file.write(content)
    return unfinished


def _unfinished(path: Path) -> Path:
    """A digest, because the file's own name may be as long as a name can be."""
    return path.with_name(f".unfinished-{sha256(os.fsencode(path.name)).hexdigest()[:16]}")


def _is_absent(folder: Path) -> bool:
    return not folder.exists()


def _each(action: Callable[[Path], None], paths: Collection[Path]) -> None:
    with ThreadPoolExecutor(_CONCURRENT_FLUSHES) as threads:
        list((threads.map if len(paths) > 1 else map)(action, paths))
