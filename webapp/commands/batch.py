"""Queue a run of each task in a folder or a zip. The server's workers execute them."""

import sys
import time
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

import msgspec

from webapp import home
from webapp.commands import BAD_INPUT, CommandError
from webapp.commands.generate import add_run_options

POLL_SECONDS = 1


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("tasks", metavar="FOLDER|ZIP", type=Path, help="model files and task folders, at any depth")
    parser.add_argument("--name", help="the batch's name (default: the folder's or the zip's)")
    parser.add_argument("--user", help="who owns the runs (default: the first admin)")
    parser.add_argument(
        "--wait", action="store_true", help="wait until every run has ended; exit with 1 unless all pass"
    )
    parser.add_argument(
        "--format", choices=["table", "markdown", "csv", "json"], default="table", help="of the summary"
    )
    parser.add_argument("--full-size", action="store_true", help="do not reduce the largest cases")
    add_run_options(parser)


def run(options: Namespace) -> int:
    home.set_up()
    from webapp.batches import reports, summary

    batch = _launch(options)
    print(f"Batch {batch.pk} is queued. Its page is {batch.get_absolute_url()}", file=sys.stderr)
    table = _wait(batch) if options.wait else summary.detail(batch)
    if options.format == "table":
        reports.print_table(table)
    else:
        writers = {"markdown": reports.as_markdown, "csv": reports.as_csv, "json": _as_json}
        sys.stdout.buffer.write(writers[options.format](table).encode())
    failed = set(table.statuses) - {"passed"} if options.wait else "not_launched" in table.statuses
    return 1 if failed else 0


def _launch(options: Namespace) -> Any:
    from rest_framework.exceptions import APIException

    from knowledge_base.ingest.sources import SourceError
    from webapp.api import sentence_of
    from webapp.batches import launching, unpacking
    from webapp.batches.serializers import BatchOptionsSerializer

    given = {name: value for name, value in vars(options).items() if value and name in BatchOptionsSerializer().fields}
    try:
        with unpacking.at_path(options.tasks) as tree:
            return launching.launch_batch(_owner(options.user), tree, **BatchOptionsSerializer.checked(given))
    except SourceError as error:
        raise CommandError(str(error), BAD_INPUT) from None
    except APIException as error:
        raise CommandError(sentence_of(error.detail).removeprefix("tasks: "), BAD_INPUT) from None


def _owner(name: str | None) -> Any:
    from django.contrib.auth.models import User

    from knowledge_base.access import Role, role_of
    from webapp.accounts.users import find_user

    user = find_user(name) if name else User.objects.filter(is_superuser=True, is_active=True).order_by("id").first()
    if role_of(user) < Role.ENGINEER:
        cause = (
            f"There is no engineer called {name!r}." if name else "There is no admin until `opwright serve` has run."
        )
        raise CommandError(
            f"{cause} Give --user an engineer's name; `opwright token create USER` makes one.", BAD_INPUT
        )
    return user


def _wait(batch: Any) -> Any:
    """Ctrl-C ends the waiting, and the batch goes on."""
    from webapp.batches import reports, summary

    said = ""
    while not (table := summary.detail(batch)).finished:
        if (progress := f"{reports.statuses(table)}. {table.waiting_for or ''}") != said:
            print(said := progress, file=sys.stderr)
        time.sleep(POLL_SECONDS)
    return table


def _as_json(table: msgspec.Struct) -> str:
    return msgspec.json.encode(table).decode() + "\n"
