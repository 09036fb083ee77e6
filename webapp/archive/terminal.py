"""What each verb of `opwright archive` does and prints."""

import getpass
import sys
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator

import msgspec

from generator import workflow
from knowledge_base.parameters import parse
from webapp.archive import actions, documents, exporting, importing, search, store
from webapp.archive.records import ArchiveError


def find(options: Namespace) -> None:
    found = search.search(parse(search.Query, vars(options) | {"q": " ".join(options.words)}))
    rows = [line for task in found.results for line in _hit(task)]
    _print(
        options, found, [*rows, f"Page {found.page} of {found.pages}; {found.count} in all." if rows else "No task."]
    )


def show(options: Namespace) -> None:
    task = store.find(options.id)
    if options.file:
        sys.stdout.buffer.write(store.read(store.file_of(task, options.file)))
        return
    detail = documents.detail(task)
    facts = {
        "Withdrawn": [detail.withdrawn.reason] if detail.withdrawn else [],
        "Description": [detail.description] if detail.description else [],
        "Operators": [", ".join(detail.profile.operators) or "none found"],
        "Upstream's claims": [f"{claim.file}:{claim.line}: {claim.text}" for claim in detail.upstream_claims],
        "Similar tasks": [f"{other.id}: {workflow.likeness(other)}" for other in detail.similar_tasks],
        "Files": [file.path for file in detail.files],
        "Left out": [f"{file.path}: {file.cause}" for file in detail.left_out],
    }
    lines = (line for label, rows in facts.items() if rows for line in (f"{label}:", *(f"  {row}" for row in rows)))
    _print(options, detail, [_heading(detail), *lines])


def take(options: Namespace) -> int:
    report = importing.import_tasks(map(importing.from_path, options.paths), getpass.getuser())
    rows = [" ".join(filter(None, (f"{item.outcome:9}", item.folder, item.id, item.cause))) for item in report.tasks]
    left_out = [f"left out  {item.folder}/{file.path}: {file.cause}" for item in report.tasks for file in item.left_out]
    totals = (
        f"{report.added} added as not verified here, {report.unchanged} unchanged, {report.refused} refused. "
        f"Lessons sent to the curation queue: {report.drafts}."
    )
    _print(options, report, [*rows, *left_out, *report.unread_traces, totals])
    return 1 if report.refused else 0


def export(options: Namespace) -> None:
    path, tasks = options.path, exporting.chosen(options.ids)
    try:
        if path.suffix.lower() == ".zip":
            with path.open("xb") as stream:
                exporting.write_zip(tasks, stream)
        elif path.exists() and any(path.iterdir()):
            raise ArchiveError(f"{path} already holds other files. Name a new or empty folder.")
        else:
            exporting.write_folder(tasks, path)
    except OSError as error:
        raise ArchiveError(f"{path} cannot be written: {error.strerror}.") from None
    print(f"Tasks written to {path}: {len(tasks)}.")


def withdraw(options: Namespace) -> None:
    actions.withdraw(store.find(options.id), getpass.getuser(), options.reason)


def reinstate(options: Namespace) -> None:
    store.find(options.id).reinstate()


def _hit(task: search.Hit) -> Iterator[str]:
    yield f"{task.id}  {_heading(task)}"
    if found := task.passage:
        yield f"    {found.file}:{found.line}: {found.text}"


def _heading(task: documents.Summary) -> str:
    return f"{task.name} ({task.profile.family}, {task.target or 'unknown target'}): {task.origin}, {task.verification}"


def _print(options: Namespace, document: msgspec.Struct, lines: Iterable[str]) -> None:
    """A task's text cannot steer the terminal."""
    plain = ("".join(filter(str.isprintable, line)) for line in lines)
    print(msgspec.json.encode(document).decode() if options.json else "\n".join(plain))


VERBS: dict[str, Callable[[Namespace], int | None]] = {
    "search": find, "show": show, "import": take, "export": export, "withdraw": withdraw, "reinstate": reinstate,
}  # fmt: skip
