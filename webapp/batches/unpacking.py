"""A batch's files on disk, whether they came as a folder, as a zip or as text."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from django.conf import settings
from django.utils import translation
from django.utils.translation import gettext as _

from knowledge_base.ingest import sources
from webapp.runs.lifecycle import staging_folder

MAX_FILES = 20_000


@dataclass
class Tree:
    root: Path  # Its name is the batch's, and that of a task whose model.py lies at the top.
    names: list[str] = field(default_factory=list)
    refused: dict[str, str] = field(default_factory=dict)  # the cause, for each file that could not be taken


@contextmanager
def at_path(path: Path) -> Iterator[Tree]:
    """A folder or a zip on this machine."""
    if path.is_dir():
        yield _in_place(path)
    elif path.suffix.lower() == ".zip" or not path.exists():
        with written(path.stem, sources.from_path(path)) as tree:
            yield tree
    else:
        raise sources.SourceError(f"{path} is neither a folder nor a zip.")


def _in_place(folder: Path) -> Tree:
    """Nothing is copied yet, since staging takes only what each task needs."""
    tree = Tree(folder.resolve())
    home = settings.OPWRIGHT_HOME.resolve()
    for file in _within_limit(sources.from_path(tree.root)):
        if (tree.root / file.path).is_relative_to(home) and not tree.root.is_relative_to(home):
            continue
        try:
            if file.path.endswith(".py") or (tree.root / file.path).is_dir():
                file.read()  # This gives the cause, if it is a link or cannot be read.
            tree.names.append(file.path)
        except sources.RefusedError as error:
            tree.refused[file.path] = str(error)
    return tree


@contextmanager
def unzipped(name: str, stream: IO[bytes]) -> Iterator[Tree]:
    if not zipfile.is_zipfile(stream):
        raise sources.SourceError(_("%(name)s is not a zip, or is damaged.") % {"name": name})
    stem = Path(name).stem  # A program's upload may have any name.
    with written(stem, sources.from_stream(f"{stem}.zip", stream)) as tree:
        yield tree


@contextmanager
def written(name: str, files: list[sources.File]) -> Iterator[Tree]:
    with staging_folder() as folder:
        tree = Tree(folder / (name[:60].replace("/", "_").strip(". ") or "batch"))
        tree.root.mkdir()
        for file in _within_limit(files):
            try:
                _write(tree.root, file)
                tree.names.append(file.path)
            except sources.RefusedError as error:
                tree.refused[file.path] = str(error)
        yield tree


@translation.override("en")  # The batch stores the cause of a refusal.
def _write(root: Path, file: sources.File) -> None:
    content = file.read()  # This checks the path, too.
    try:
        (root / file.path).parent.mkdir(parents=True, exist_ok=True)
        with (root / file.path).open("xb") as target:
            target.write(content)
    except (FileExistsError, NotADirectoryError):
        raise sources.RefusedError("another file has the same name") from None


def _within_limit(files: list[sources.File]) -> list[sources.File]:
    if len(files) > MAX_FILES:
        raise sources.SourceError(_("A batch can hold at most %(limit)d files.") % {"limit": MAX_FILES})
    return files
