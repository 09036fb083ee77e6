"""The backup file: a gzipped tar that starts with a manifest and ends with a checksum of every member."""

import gzip
import hashlib
import io
import os
import tarfile
import tempfile
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import IO, NamedTuple

import msgspec

from knowledge_base.durable import flush
from webapp.upkeep import UpkeepError

# Raise it with any change that an earlier release would misread, and go on reading every earlier format.
FORMAT = 1
MANIFEST, CHECKSUMS = "opwright-backup.json", "SHA256SUMS"
TABLES, FILES = "tables", "files"
NEWER = "was made by a newer release of Opwright. Upgrade, then restore it."

_MAX_MANIFEST_BYTES = 2**20
_CHUNK = 2**20


class Table(msgspec.Struct):
    columns: list[str]
    rows: int


class Manifest(msgspec.Struct):
    format: int
    created: datetime
    migrations: list[tuple[str, str]]  # those that were applied, by app and name
    tables: dict[str, Table]
    last_ids: dict[str, int]  # by table: the highest id ever given out, whose row may be gone


class _Format(msgspec.Struct):
    format: int


class Member(NamedTuple):
    name: str
    content: IO[bytes] | None  # None for an empty folder
    size: int = 0
    modified: float = 0
    executable: bool = False


class _Hashed:
    def __init__(self, stream: IO[bytes]) -> None:
        self._stream, self._digest = stream, hashlib.sha256()

    def read(self, size: int = -1) -> bytes:
        self._digest.update(chunk := self._stream.read(size))
        return chunk

    def line(self, name: str) -> bytes:
        return os.fsencode(f"{self._digest.hexdigest()}  {name}\n")


def write(path: Path, manifest: Manifest, members: Iterator[Member], overwrite: bool) -> None:
    with (
        _new_private_file(path, overwrite) as file,
        gzip.GzipFile("", "wb", compresslevel=1, fileobj=file) as packed,
        tarfile.open(fileobj=packed, mode="w", format=tarfile.GNU_FORMAT) as tar,
    ):
        checksums = bytearray(_add(tar, _text(MANIFEST, msgspec.json.format(msgspec.json.encode(manifest)))))
        for member in members:
            checksums += _add(tar, member)
        _add(tar, _text(CHECKSUMS, bytes(checksums)))


def check_target(path: Path, overwrite: bool) -> None:
    if path.exists() and not path.is_file():
        raise UpkeepError(f"{path} is not a file. Name the file to write, such as opwright.tar.gz.")
    if not path.parent.is_dir():
        raise UpkeepError(f"There is no folder {path.parent}.")
    if os.path.lexists(path) and not overwrite:
        raise UpkeepError(f"{path} already exists. Choose another name, or give --overwrite.")


@contextmanager
def _new_private_file(path: Path, overwrite: bool) -> Iterator[IO[bytes]]:
    descriptor, partial = tempfile.mkstemp(prefix=".opwright-", suffix=".partial", dir=path.parent)
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
        flush(Path(partial))
        check_target(path, overwrite)
        Path(partial).replace(path)
        flush(path.parent)
    finally:
        Path(partial).unlink(missing_ok=True)


def _text(name: str, content: bytes) -> Member:
    return Member(name, io.BytesIO(content), len(content), time.time())


def _add(tar: tarfile.TarFile, member: Member) -> bytes:
    """Returns the member's line of the checksums."""
    header = tarfile.TarInfo(member.name)
    header.size, header.mtime = member.size, int(member.modified)
    header.type = tarfile.REGTYPE if member.content else tarfile.DIRTYPE
    header.mode = 0o600 if member.content and not member.executable else 0o700
    hashed = _Hashed(member.content) if member.content else None
    tar.addfile(header, hashed)
    _forget_members(tar)
    return hashed.line(member.name) if hashed else b""


def read_manifest(path: Path) -> Manifest:
    with _opened(path) as (tar, _):
        header = tar.next()
        if not (header and header.name == MANIFEST and header.isreg() and header.size <= _MAX_MANIFEST_BYTES):
            raise UpkeepError(f"{path} is not a backup made by Opwright.")
        text = _content(tar, header).read()
        if msgspec.json.decode(text, type=_Format).format > FORMAT:
            raise UpkeepError(f"{path} {NEWER}")
        return msgspec.json.decode(text, type=Manifest)


def unpack(path: Path, folder: Path) -> None:
    """Into an empty folder. None of it can be relied on unless this returns."""
    checksums = bytearray()
    with _opened(path) as (tar, packed):
        while (header := tar.next()) and header.name != CHECKSUMS:
            if {"", ".", ".."} & set(header.name.split("/")) or not (header.isreg() or header.isdir()):
                raise UpkeepError(f"{path} holds {header.name!r}, which is not a plain file inside the data folder.")
            checksums += _extract(tar, header, folder / header.name)
            _forget_members(tar)
        if not (header and header.isreg() and _content(tar, header).read(len(checksums) + 1) == checksums):
            raise tarfile.ReadError("its checksums do not match")
        if tar.next():
            raise tarfile.ReadError("there are files after its checksums")
        while packed.read(_CHUNK):  # gzip checks its own sum and length at the very end
            pass


@contextmanager
def _opened(path: Path) -> Iterator[tuple[tarfile.TarFile, gzip.GzipFile]]:
    if not path.is_file():
        raise UpkeepError(f"There is no file {path}.")
    try:
        with gzip.open(path) as packed, tarfile.open(fileobj=packed, mode="r|") as tar:
            yield tar, packed
    except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError, msgspec.DecodeError, FileExistsError) as error:
        raise UpkeepError(f"{path} is cut short, damaged or not a backup ({error}).") from error


def _extract(tar: tarfile.TarFile, header: tarfile.TarInfo, target: Path) -> bytes:
    if header.isdir():
        target.mkdir(parents=True, exist_ok=True)
        return b""
    if not target.parent.is_dir():
        target.parent.mkdir(parents=True)
    hashed = _Hashed(_content(tar, header))
    with target.open("xb") as file:
        while chunk := hashed.read(_CHUNK):
            file.write(chunk)
    if header.mode & 0o100:
        target.chmod(0o755)
    os.utime(target, (header.mtime, header.mtime))  # The curation queue is ordered by it.
    return hashed.line(header.name)


def _content(tar: tarfile.TarFile, header: tarfile.TarInfo) -> IO[bytes]:
    content = tar.extractfile(header)
    assert content
    return content


def _forget_members(tar: tarfile.TarFile) -> None:
    """tarfile would keep every header in memory."""
    tar.members.clear()  # type: ignore[attr-defined]
