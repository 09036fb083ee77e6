"""The files that travel with cards: a bundle's own index.md and log.md, and attachments such as images and scripts."""

from contextlib import suppress
from pathlib import Path

import msgspec
from django.utils.translation import gettext as _

from knowledge_base import durable, listings
from knowledge_base.bundle import RESERVED
from knowledge_base.ingest.report import Item, Outcome
from knowledge_base.ingest.sources import RefusedError
from knowledge_base.journal import version_of
from knowledge_base.library import Library


class Companions:
    """They have no history, so a record of what each ingest brought tells an edit here from a new version."""

    def __init__(self, library: Library, overwrite: bool) -> None:
        self._library = library
        self._overwrite = overwrite
        self._record = library.bundle.root / ".ingested.json"
        self._ingested: dict[str, str] = {}
        with suppress(FileNotFoundError, msgspec.DecodeError):  # without it, every difference counts as an edit
            self._ingested = msgspec.json.decode(self._record.read_bytes(), type=dict[str, str])
        self._pending: dict[str, bytes] = {}

    def take(self, path: str, name: str, content: bytes) -> Item:
        target = self._library.bundle.file(name)
        if target.name in RESERVED:
            content = listings.without_block(content.decode()).encode()
            if not content:
                return Item(path, "unchanged", cause=_("Opwright writes this listing itself"))
        outcome, cause = self._decide(name, content, _own_content(target))
        if outcome != "unchanged":
            self._pending[name] = content
        return Item(path, outcome, cause=cause)

    def write(self) -> None:
        """Put what was taken since the last call on the disk. Hold the library's lock."""
        if not self._pending:
            return
        root = self._library.bundle.root
        files = {root / name: content for name, content in self._pending.items()}
        durable.write_all(self._backups())
        durable.write_all({path: content for path, content in files.items() if path.name not in RESERVED})
        listings.keep(root, {path: content.decode() for path, content in files.items() if path.name in RESERVED})
        self._ingested |= {name: version_of(content) for name, content in self._pending.items()}
        durable.write_atomically(self._record, msgspec.json.encode(self._ingested))
        self._pending.clear()

    def _decide(self, name: str, content: bytes, current: bytes | None) -> tuple[Outcome, str]:
        if current == content:
            return "unchanged", ""
        if self._overwrite or version_of(current) == self._ingested.get(name, version_of(None)):
            return "added" if current is None else "updated", ""
        if version_of(content) == self._ingested.get(name):
            return "unchanged", _("the file was edited or deleted here since, and stays so")
        raise RefusedError(_("a different file, written or edited here, has this path"))

    def _backups(self) -> dict[Path, bytes]:
        old = {name: _own_content(self._library.bundle.root / name) for name in self._pending}
        folder = self._library.folder / "replaced"
        return {folder / version_of(content)[:12] / name: content for name, content in old.items() if content}


def _own_content(path: Path) -> bytes | None:
    if path.name in RESERVED:
        return listings.own_text(path).encode(errors="surrogateescape") or None
    return path.read_bytes() if path.is_file() else None
