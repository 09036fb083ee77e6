"""The bundle's reserved files: an index.md in every folder, and log.md at the root.

Opwright writes only between two markers. Without that block, a file is exactly what a person or another tool wrote.
"""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from urllib.parse import quote

from knowledge_base import durable, sections
from knowledge_base.catalog import Entry

INDEX, LOG = "index.md", "log.md"

_ROOT_HEADER = '---\nokf_version: "0.2"\n---\n'
_LOG_HEADER = "# Log\n"
_BLOCK = re.compile(
    r"(?:\r?\n)?<!-- opwright:(?:index|log):start -->(.*?)(?:<!-- opwright:(?:index|log):end -->(?:\r?\n)?|\Z)",
    re.DOTALL,
)


def write_indexes(root: Path, entries: Iterable[Entry], changed_ids: Iterable[str]) -> None:
    """Rewrite the index of each folder above a changed card."""
    cards: dict[str, list[Entry]] = defaultdict(list)
    for entry in entries:
        if not entry.problem:
            cards[entry.id.rpartition("/")[0]].append(entry)
    subfolders: dict[str, set[str]] = defaultdict(set)
    for folder in cards:
        for parent, name in _steps(folder):
            subfolders[parent].add(name)
    files = {}
    for folder in {parent for card_id in changed_ids for parent, _ in _steps(card_id)}:
        path = root / folder / INDEX
        if path.parent.is_dir() and path.parent.resolve() == path.parent:
            old, listing = _read(path), _listing(subfolders[folder], cards[folder])
            new = _with_block(path, old or ("" if folder else _ROOT_HEADER), listing)
            if (old or listing) and new != _encode(old):  # A folder that someone is emptying gets no new file.
                files[path] = new
    _write_what_can_be(files)


def log(root: Path, messages: list[str]) -> None:
    durable.write_atomically(root / LOG, logged(root, messages))


def logged(root: Path, messages: list[str]) -> bytes:
    """log.md with these lines at the top of today's group."""
    text = _read(root / LOG) or _LOG_HEADER
    today = f"\n## {datetime.now(UTC).date().isoformat()}\n\n"
    lines = "".join(f"* {' '.join(message.replace('<!--', '&lt;!--').split())}\n" for message in messages)
    return _with_block(root / LOG, text, today + lines + _block(text).removeprefix(today))


def own_text(path: Path) -> str:
    """An index.md or log.md without what Opwright put in it."""
    return without_block(_read(path))


def without_block(text: str) -> str:
    text = _BLOCK.sub("", text, count=1)
    return "" if text in (_ROOT_HEADER, _LOG_HEADER) else text


def keep(root: Path, texts: Mapping[Path, str]) -> None:
    """Make these the own text of some index.md and log.md files. Hold the library's lock."""
    files = {}
    for path, text in texts.items():
        old, own = _read(path), _BLOCK.sub("", text, count=1)
        header = {root / INDEX: _ROOT_HEADER, root / LOG: _LOG_HEADER}.get(path, "")
        new = _with_block(path, own or header, _block(old)) if _BLOCK.search(old) else _encode(own)
        if new != _encode(old):
            files[path] = new
    durable.write_all(files)


def link(title: str, target: str) -> str:
    label = re.sub(r"([\\\[\]])", r"\\\1", title).replace("<", "&lt;")
    return f"[{label}]({quote(target)})"


def _steps(path: str) -> Iterator[tuple[str, str]]:
    """Each folder on the way to `path`, with the name taken there."""
    while path:
        path, _, name = path.rpartition("/")
        yield path, name


def _listing(subfolders: set[str], cards: list[Entry]) -> str:
    groups = {
        "Folders": [f"* {link(name, f'{name}/index.md')}" for name in sorted(subfolders)],
        "Cards": [_bullet(entry) for entry in sorted(cards, key=lambda entry: entry.id)],
    }
    return "".join(f"\n# {title}\n\n" + "\n".join(lines) + "\n" for title, lines in groups.items() if lines)


@lru_cache(maxsize=50_000)  # an edit in a folder of thousands of cards changes one line
def _bullet(entry: Entry) -> str:
    status = "" if entry.status == "stable" else f"({entry.status})"
    about = f"{status} {entry.description}".strip().replace("<", "&lt;")
    return f"* {link(entry.title, entry.id.rpartition('/')[2] + '.md')}" + (f" - {about}" if about else "")


def _block(text: str) -> str:
    found = _BLOCK.search(text)
    return found[1].replace("\r\n", "\n").removeprefix("\n").removesuffix("\n") if found else ""


def _with_block(path: Path, text: str, content: str) -> bytes:
    """A new block goes at the end of an index, and above the first day of a log, which is newest first."""
    if found := _BLOCK.search(text):
        start, end = found.span()
    else:
        days = (heading.start for heading in sections.headings(text) if heading.level == 2 and path.name == LOG)
        start = end = next(days, len(text))
    block = f"\n<!-- opwright:{path.stem}:start -->\n{content}\n<!-- opwright:{path.stem}:end -->\n"
    return _encode(text[:start] + block + text[end:])


def _write_what_can_be(files: dict[Path, bytes]) -> None:
    """Cards in a read-only folder are still worth searching, and the other folders still get their listings."""
    try:
        durable.write_all(files)
    except OSError as error:
        if len(files) == 1:
            logging.getLogger(__name__).warning("%s is out of date: %s", *files, error.strerror)
        else:
            for path, content in files.items():
                _write_what_can_be({path: content})


def _read(path: Path) -> str:
    if path.is_symlink() or not path.is_file():
        return ""
    return path.read_bytes().decode(errors="surrogateescape")


def _encode(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
