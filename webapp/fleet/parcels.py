"""Files of a run's folder on their way between a worker and the web host, as a zip archive with a note."""

import os
import shutil
import tempfile
import zlib
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import IO, TypeVar
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile, ZipInfo

import msgspec

from generator import workflow

T = TypeVar("T")

NOTE = "note.json"
MAX_BYTES = 2 << 30
MAX_FILES = 10_000
MAX_NOTE_BYTES = 16 << 20
MAX_NAME_BYTES = 255


class ParcelError(Exception):
    pass


def spool() -> IO[bytes]:
    return tempfile.SpooledTemporaryFile(1 << 20)


def names_in(root: Path, folders: Iterable[str]) -> list[str]:
    return [f"{folder}/{name}" for folder in folders for name in workflow.files_under(root / folder)]


def pack(root: Path, names: Iterable[str], note: object = None) -> IO[bytes]:
    parcel = spool()
    with ZipFile(parcel, "w", ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as archive:
        archive.writestr(NOTE, msgspec.json.encode(note))
        for name in names:
            archive.write(root / name, name)
    parcel.seek(0)
    return parcel


def unpack(parcel: IO[bytes], root: Path, folders: Collection[str], note: type[T]) -> T:
    """Write regular files, and only inside `folders` of an empty `root`. Returns the note."""
    try:
        with ZipFile(parcel) as archive:
            entries = [entry for entry in archive.infolist() if entry.filename != NOTE]
            _check(entries, folders)
            for entry in entries:
                _extract(archive, entry, root / entry.filename)
            with archive.open(NOTE) as text:
                return msgspec.json.decode(text.read(MAX_NOTE_BYTES), type=note)
    except (BadZipFile, zlib.error, KeyError, msgspec.DecodeError, FileExistsError, NotADirectoryError) as error:
        raise ParcelError(f"The parcel is malformed: {error}") from error


def _check(entries: list[ZipInfo], folders: Collection[str]) -> None:
    # zipfile reads no more of an entry than its stated size.
    if len(entries) > MAX_FILES or sum(entry.file_size for entry in entries) > MAX_BYTES:
        raise ParcelError(f"A parcel can hold at most {MAX_FILES:,} files and {MAX_BYTES >> 30} GiB.")
    for entry in entries:
        folder, *parts = entry.filename.split("/")
        plain = all(part not in ("", ".", "..") and len(part.encode()) <= MAX_NAME_BYTES for part in parts)
        if folder not in folders or not parts or not plain:
            raise ParcelError(f"{entry.filename[:200]!r} is not a file in {', '.join(folders)}.")


def _extract(archive: ZipFile, entry: ZipInfo, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(0o777 if entry.external_attr >> 16 & 0o100 else 0o666, exist_ok=False)
    with archive.open(entry) as source, path.open("wb") as target:
        shutil.copyfileobj(source, target)
        target.flush()
        os.fdatasync(target.fileno())
