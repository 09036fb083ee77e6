"""One ingest, from a list of files to a report. The command line, the pages, REST and MCP all come here."""

import io
import os
import posixpath
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from functools import cached_property
from typing import NamedTuple

from django.utils.translation import gettext as _

from knowledge_base import history
from knowledge_base.bundle import RESERVED
from knowledge_base.errors import CardError
from knowledge_base.ingest import sources
from knowledge_base.ingest.companions import Companions
from knowledge_base.ingest.documents import Documents, Step
from knowledge_base.ingest.redaction import redact
from knowledge_base.ingest.report import Item, Report
from knowledge_base.ingest.sources import File, RefusedError, SourceError
from knowledge_base.ingest.traces.filing import Traces, beside_traces, is_trace
from knowledge_base.library import Library

# Told the stage ("Reading" or "Indexing"), how much of it is done, and how much there is.
Progress = Callable[[str, int, int], None]

_FILES_PER_WRITE = 1000
_BYTES_PER_WRITE = 32 * 2**20


class Terms(NamedTuple):
    actor: str
    is_curator: bool  # what anyone else hands in arrives as a draft, and never replaces a card
    dry_run: bool = False
    into: str = ""  # a folder of the bundle, put before every path
    overwrite: bool = False  # take a curator's files even over edits, retirements and deletions


def ingest(library: Library, files: Sequence[File], terms: Terms, progress: Progress = lambda *_: None) -> Report:
    """Every card in the report is on the disk and searchable when this returns. Raises SourceError."""
    terms = _checked(terms)
    writing = library.writing(progress=lambda done, total: progress("Indexing", done, total))
    with nullcontext() if terms.dry_run else writing:
        batch, working_files = _Batch(library, terms, len(files)), beside_traces([file.path for file in files])
        for done, file in enumerate(files, start=1):
            if file.path in working_files:
                batch.leave(file)
            else:
                batch.take(file)
            progress("Reading", done, len(files))
        batch.write()
    return Report.of(batch.items, terms.dry_run)


def ingest_text(library: Library, name: str, text: str, terms: Terms) -> Report:
    """One card or trace, by the path that its file would have."""
    path = name if name.endswith(".md") else f"{name}.md"
    return ingest(library, [File(path, lambda: io.BytesIO(text.encode(errors="surrogatepass")))], terms)


def _checked(terms: Terms) -> Terms:
    into = terms.into.strip().replace("\\", "/").strip("/")
    try:
        sources.check_path(into or "root")
    except RefusedError as error:
        raise SourceError(
            _("Files cannot go into %(into)r: %(error)s.") % {"into": terms.into, "error": error}
        ) from None
    return terms._replace(into=into, overwrite=terms.overwrite and terms.is_curator)


class _Batch:
    def __init__(self, library: Library, terms: Terms, expected: int) -> None:
        self.items: list[Item] = []
        self._library, self._terms = library, terms
        self._documents = Documents(library, expected, terms.is_curator, terms.overwrite)
        self._companions = Companions(library, terms.overwrite)
        self._paths = _Paths(str(library.bundle.root))
        self._changes: list[history.Change] = []
        self._unwritten_bytes = 0

    @cached_property
    def _traces(self) -> Traces:
        return Traces(self._library)

    def take(self, file: File) -> None:
        try:
            steps = list(self._steps(file))
        except (RefusedError, CardError) as error:
            steps = [Step(Item(_shown(file), "refused", cause=redact(str(error))))]
        self.items += [step.item for step in steps]
        self._changes += [step.change for step in steps if step.change]
        if len(self._changes) >= _FILES_PER_WRITE or self._unwritten_bytes >= _BYTES_PER_WRITE:
            self.write()

    def leave(self, file: File) -> None:
        self.items.append(
            Item(_shown(file), "unchanged", cause=_("left out, as a working file of the run in trace.md"))
        )

    def write(self) -> None:
        if not self._terms.dry_run:
            history.write_all(self._library, self._changes, self._terms.actor)
            self._companions.write()
        self._changes, self._unwritten_bytes = [], 0

    def _steps(self, file: File) -> Iterator[Step]:
        content = file.read()
        self._unwritten_bytes += len(content)
        name = posixpath.join(self._terms.into, file.path)
        text = _decoded(content) if file.is_markdown else ""
        if text and is_trace(file.path, text):
            yield from self._traces.steps(file.path, text)
        elif text and posixpath.basename(name) not in RESERVED:
            card_id = name.rpartition(".")[0]
            self._paths.claim(f"{card_id}.md")
            yield self._documents.step(file.path, card_id, text)
        elif self._terms.is_curator:
            self._paths.claim(name)
            yield Step(self._companions.take(file.path, name, text.encode() or content))
        else:
            raise RefusedError(_("only a curator can add a file that is neither a card nor a trace"))


class _Paths:
    """Refuses a path that could not be written, which would otherwise stop the files that are written with it."""

    def __init__(self, root: str) -> None:
        self._root = root
        self._files: set[str] = set()
        self._folders = {""}

    def claim(self, name: str) -> None:
        if name in self._files:
            raise RefusedError(_("an earlier file of this batch has the same path"))
        if name in self._folders or os.path.isdir(f"{self._root}/{name}"):  # noqa: PTH112 - much faster than Path
            raise RefusedError(_("a folder has this name"))
        self._claim_folder(posixpath.dirname(name))
        self._files.add(name)

    def _claim_folder(self, folder: str) -> None:
        if folder in self._folders:
            return
        is_file = folder in self._files or os.path.isfile(f"{self._root}/{folder}")  # noqa: PTH113
        if is_file or posixpath.basename(folder) in RESERVED:
            raise RefusedError(_("%s is the name of a file, so it cannot be a folder") % folder)
        self._claim_folder(posixpath.dirname(folder))
        self._folders.add(folder)


def _shown(file: File) -> str:
    return redact(file.path.encode(errors="backslashreplace").decode())


def _decoded(content: bytes) -> str:
    try:
        text = io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig").read()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise RefusedError(_("the file is not UTF-8 (line %s); save it as UTF-8") % line) from None
    if "\0" in text:
        raise RefusedError(_("the file has NUL bytes, so it is not UTF-8 text; save it as UTF-8"))
    if not text.strip():
        raise RefusedError(_("the file is empty"))
    return text
