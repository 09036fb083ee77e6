"""One export, to a new folder or a zip. The command line, the page and REST all come here."""

import os
import tempfile
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import IO, Literal, get_args

from msgspec import Struct

from knowledge_base.errors import CardError
from knowledge_base.export import cannbot, okf, okf_v1
from knowledge_base.export.contents import Loss, contents_of
from knowledge_base.ingest.batch import Progress
from knowledge_base.library import Library

Dialect = Literal["okf", "okf.v1", "cannbot"]
DIALECTS: tuple[Dialect, ...] = get_args(Dialect)
LOSSES_FILE = "NOT-EXPORTED.txt"

_PIECES = {"okf": okf.pieces, "okf.v1": okf_v1.pieces, "cannbot": cannbot.pieces}


class ExportError(CardError):
    """The export cannot go where it was asked to."""


class Export(Struct, frozen=True):
    dialect: Dialect
    files: int
    losses: list[Loss]


class Request(Struct, frozen=True, forbid_unknown_fields=True):
    dialect: Dialect = "okf"
    under: str = ""  # the one folder of the bundle to export, as a bundle of its own


def export_to(library: Library, target: Path, request: Request, progress: Progress = lambda *_: None) -> Export:
    """Nothing that exists is overwritten, and an export that fails leaves nothing behind."""
    is_zip = target.suffix.lower() == ".zip"
    try:
        _check(library, target, is_zip)
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".opwright-", dir=target if target.is_dir() else target.parent) as name:
            unfinished = Path(name) / "export"
            if is_zip:
                with unfinished.open("xb") as stream:
                    done = export_zip(library, stream, request, progress)
            else:
                unfinished.mkdir()
                done = _export(library, request, partial(_save, unfinished), progress)
            _move(unfinished, target)
    except OSError as error:
        raise ExportError(f"{target} cannot be written: {error.strerror}.") from None
    return done


def export_zip(library: Library, stream: IO[bytes], request: Request, progress: Progress = lambda *_: None) -> Export:
    """The files are in one folder, as people expect of a zip, and as an ingest reads it."""
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=3) as archive:
        return _export(library, request, lambda path, content: archive.writestr(f"bundle/{path}", content), progress)


def _export(library: Library, request: Request, save: Callable[[str, bytes], None], progress: Progress) -> Export:
    library.snapshot()  # brings the listings in step with edits on disk
    contents = contents_of(library.bundle, request.under.strip().strip("/"))
    files, losses = 0, []
    for piece in _PIECES[request.dialect](contents):
        if isinstance(piece, Loss):
            losses.append(piece)
        else:
            save(*piece)
            files += 1
            progress("Writing", min(files, len(contents.cards)), len(contents.cards))
    if losses and request.dialect != "okf":
        save(LOSSES_FILE, "".join(f"{loss.path}: {loss.what}\n" for loss in losses).encode())
    return Export(request.dialect, files, losses)


def _check(library: Library, target: Path, is_zip: bool) -> None:
    if target.resolve().is_relative_to(library.folder.resolve()):
        raise ExportError(f"{target} is inside the knowledge base itself. Choose a place outside it.")
    is_empty_folder = not is_zip and target.is_dir() and not any(target.iterdir())
    if os.path.lexists(target) and not is_empty_folder:
        raise ExportError(f"{target} already exists. Choose a new zip, or a new or empty folder.")


def _save(folder: Path, path: str, content: bytes) -> None:
    (folder / path).parent.mkdir(parents=True, exist_ok=True)
    (folder / path).write_bytes(content)


def _move(unfinished: Path, target: Path) -> None:
    """An empty folder is filled rather than replaced, since someone's shell may be in it."""
    moves = {child: target / child.name for child in unfinished.iterdir()} if target.is_dir() else {unfinished: target}
    for source, destination in moves.items():
        if os.path.lexists(destination):
            raise ExportError(f"{destination} appeared during the export, and was left as it is.")
        source.rename(destination)
