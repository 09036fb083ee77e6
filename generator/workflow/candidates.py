"""What a candidate may consist of, and how one is found among a user's files. Nothing here runs any of it."""

import codecs
import hashlib
import re
from collections.abc import Iterator, Mapping, Sequence
from importlib.util import decode_source
from itertools import chain
from os.path import commonpath
from pathlib import Path, PurePosixPath

from generator.contract import Failure, FailureError, FailureKind, Request
from generator.workflow.folder import RunFolder
from generator.workflow.needs import MAX_SOURCE_BYTES, is_plain, needed_files
from generator.workflow.project import CANDIDATE, GENERATED, MODEL
from generator.workflow.staging import stays_inside, walk

MAX_FILES = 64
MAX_BYTES = 4 * 2**20
FOLDERS = ("design", "docs")
CLASSIC = "model_new_ascendc.py"
NOT_AN_AUTHORS = {MODEL, CLASSIC, "docs/REVIEW.md"}
NAME = re.compile(r"(?:\w[\w -]{0,63}/){0,7}\w[\w .()+-]{0,79}")


def read_candidate(path: Path, hidden: Sequence[Path] = ()) -> dict[str, bytes]:
    """A file of any name with the modules that it imports from beside it, or a task folder's candidate."""
    try:
        entry = _find_entry(path)
        files, root = {CANDIDATE: _read(entry)}, entry.parent
        _check_limits(files)
        secrets = [folder.resolve() for folder in hidden if not root.is_relative_to(folder.resolve())]
        designed = path.is_dir() or b"tile_level" in files[CANDIDATE]  # which may be loaded by its path
        for source in chain(needed_files(entry), _documents(root) if designed else ()):
            name = str(source.relative_to(root))
            if name != CANDIDATE and belongs(name) and not any(map(source.resolve().is_relative_to, secrets)):
                if not stays_inside(source, root):
                    raise refusal(f"{source} is a link that leads away from the candidate. Put a copy there instead.")
                files[name] = _read(source)
                _check_limits(files)
    except PermissionError as error:
        raise refusal(f"{error.filename} cannot be read: permission denied.") from error
    return checked(files)


def candidate_from(files: Mapping[str, bytes]) -> dict[str, bytes]:
    """The candidate among files that were sent together, such as a whole task folder's."""
    for name in files:
        if name.startswith("/") or ".." in PurePosixPath(name).parts:
            raise refusal(f"The file name {name[:200]!r} leads out of the candidate's folder.")
    visible = {PurePosixPath(name): text for name, text in files.items() if is_plain(name) and "__MACOSX" not in name}
    root = commonpath([path.parent for path in visible]) if visible else ""
    named = {str(path.relative_to(root)): text for path, text in visible.items()}
    entry = _entry_among({name: text for name, text in named.items() if "/" not in name}, "The upload")
    named[CANDIDATE] = named.pop(entry)
    return checked({name: text for name, text in named.items() if belongs(name)})


def checked(files: Mapping[str, bytes]) -> dict[str, bytes]:
    """The files without byte order marks and with Unix line ends, so that equal candidates are equal."""
    _check_limits(files)
    for name, content in files.items():
        if not NAME.fullmatch(name) or not belongs(name):
            raise refusal(
                f"{name[:200]!a} cannot be part of a candidate. It holds Python modules, and documents in design/ or "
                "docs/, with plain names that are not the task's own."
            )
        if not _is_text(content):
            raise refusal(f"{name} is not UTF-8 text. Save it as UTF-8.")
        if name == CANDIDATE and not _plain(content).strip():
            raise refusal("The candidate's file is empty.")
    return {name: _plain(files[name]) for name in sorted(files)}


def beside_task(folder: RunFolder, request: Request, files: Mapping[str, bytes]) -> dict[str, bytes]:
    """The candidate without its copies of the model's modules. It may not change one."""
    model = folder.input / request.model_file
    models = {str(path.relative_to(folder.input)): path for path in needed_files(model) if path.suffix == ".py"}
    for name in files:
        if name in models and _plain(models[name].read_bytes()) != files[name]:
            raise refusal(f"{name} is a module of the task, which a candidate cannot change. Rename yours.")
        if any((folder.input / parent).is_file() for parent in Path(name).parents):
            raise refusal(f"{name} lies in a folder that has the name of one of the task's files. Rename it.")
    return {name: content for name, content in files.items() if name not in models}


def belongs(name: str) -> bool:
    """Only these are ever taken from an author, so none can replace the model, a case file or a verdict."""
    path = PurePosixPath(name)
    if not is_plain(name) or name in NOT_AN_AUTHORS:
        return False
    if path.parts[0] in FOLDERS:
        return path.suffix in (".py", ".md", ".txt")
    return name == CANDIDATE or (path.suffix == ".py" and path.parts[0] not in GENERATED)


def digest(files: Mapping[str, bytes]) -> str:
    return hashlib.sha256(repr(sorted(files.items())).encode()).hexdigest()[:32]


def refusal(message: str, kind: FailureKind = "bad_candidate") -> FailureError:
    return FailureError(Failure("A", kind, message))


def _find_entry(path: Path) -> Path:
    if path.is_dir():
        sources = [path / CANDIDATE] if (path / CANDIDATE).is_file() else sorted(path.glob("*.py"))[:MAX_FILES]
        sources = [source for source in sources if source.is_file() and not source.is_symlink()]
        path /= _entry_among({source.name: _read(source) for source in sources}, f"The folder {path}")
    if not path.is_file():
        raise refusal(f"{path} is not a file or a folder." if path.exists() else f"{path} does not exist.")
    return path.parent.resolve() / path.name


def _entry_among(files: Mapping[str, bytes], where: str) -> str:
    sources = [name for name in files if name.endswith(".py") and name != CLASSIC]
    defining = [name for name in sources if re.search(rb"\bclass\s+ModelNew\b", files[name])]
    for found in ([CANDIDATE] if CANDIDATE in files else [], defining, [name for name in sources if name != MODEL]):
        if len(found) == 1:
            return found[0]
    if len(defining) > 1:
        raise refusal(f"{where} has no {CANDIDATE}, and {', '.join(defining)[:300]} all define ModelNew. Send one.")
    classic = f" Classic Ascend C, as in {CLASSIC}, cannot be judged yet." if CLASSIC in files else ""
    raise refusal(f"{where} has no {CANDIDATE}, and no other Python file that defines `class ModelNew`.{classic}")


def _documents(root: Path) -> Iterator[Path]:
    return (path for folder in FOLDERS if not (root / folder).is_symlink() for path in walk(root / folder))


def _read(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(MAX_SOURCE_BYTES + 1)


def _plain(content: bytes) -> bytes:
    return re.sub(b"\r\n?", b"\n", content.removeprefix(codecs.BOM_UTF8))


def _is_text(content: bytes) -> bool:
    try:
        return "\0" not in decode_source(content)
    except (SyntaxError, ValueError, LookupError):
        return False


def _check_limits(files: Mapping[str, bytes]) -> None:
    if len(files) > MAX_FILES:
        raise refusal(f"The candidate has more than the limit of {MAX_FILES} files.", "too_large")
    for name, content in files.items():
        if len(content) > MAX_SOURCE_BYTES:
            raise refusal(f"{name[:200]!a} is larger than the limit of {MAX_SOURCE_BYTES >> 20} MiB.", "too_large")
    if sum(map(len, files.values())) > MAX_BYTES:
        raise refusal(f"The candidate's files exceed the limit of {MAX_BYTES >> 20} MiB.", "too_large")
