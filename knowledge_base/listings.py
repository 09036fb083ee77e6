"""The bundle's reserved files: an index.md in every folder, and log.md at the root."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import quote

from knowledge_base import sections
from knowledge_base.bundle import write_atomically
from knowledge_base.catalog import Entry

_ROOT_HEADER = '---\nokf_version: "0.2"\n---\n'
_START, _END = "<!-- opwright:index:start -->", "<!-- opwright:index:end -->"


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
    for folder in {parent for card_id in changed_ids for parent, _ in _steps(card_id)}:
        if (root / folder).is_dir() and (root / folder).resolve() == root / folder:
            listing = _listing(subfolders[folder], cards[folder])
            try:
                _replace_listing(root / folder / "index.md", listing, header="" if folder else _ROOT_HEADER)
            except OSError as error:  # cards in a read-only folder are still worth searching
                logging.getLogger(__name__).warning("An index.md is out of date: %s", error)


def log(root: Path, messages: list[str]) -> None:
    """Put lines at the top of today's group."""
    path = root / "log.md"
    text = _read(path) or "# Log\n"
    today = datetime.now(UTC).date().isoformat()
    days = [heading for heading in sections.headings(text) if heading.level == 2]
    if all(day.title != today for day in days):
        top = days[0].start if days else len(text)
        text = f"{text[:top].rstrip()}\n\n## {today}\n\n{text[top:]}"
    _write(path, sections.update_list(text, today, [], [f"* {message}" for message in messages]))


def link(title: str, target: str) -> str:
    label = re.sub(r"([\\\[\]<])", r"\\\1", title)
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


def _bullet(entry: Entry) -> str:
    status = "" if entry.status == "stable" else f"({entry.status})"
    about = f"{status} {entry.description}".strip().replace("<", r"\<")
    return f"* {link(entry.title, entry.id.rpartition('/')[2] + '.md')}" + (f" - {about}" if about else "")


def _replace_listing(path: Path, listing: str, header: str) -> None:
    """Whatever a person wrote outside the two markers stays."""
    old = _read(path)
    before, _, rest = (old or header).partition(_START)
    after = rest.partition(_END)[2] or "\n"
    new = f"{before.rstrip()}\n\n{_START}\n{listing}\n{_END}{after}".lstrip()
    if new != old:
        _write(path, new)


def _read(path: Path) -> str:
    if path.is_symlink() or not path.is_file():
        return ""
    return path.read_text(encoding="utf-8-sig", errors="surrogateescape")


def _write(path: Path, text: str) -> None:
    write_atomically(path, text.encode(errors="surrogateescape"))
