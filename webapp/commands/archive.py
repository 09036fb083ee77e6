"""Search the archive of finished tasks, read one, import task folders, or export them."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from webapp import home
from webapp.commands import BAD_INPUT, CommandError

FILTERS = {
    "operator": "such as softmax, gelu or matmul",
    "family": "such as normalization",
    "paradigm": "such as Reduction or IndexGather",
    "target": "such as ascend950",
    "origin": "accepted, shipped or imported",
    "page": "counted from 1",
}


def add_arguments(parser: ArgumentParser) -> None:
    verbs = parser.add_subparsers(dest="verb", required=True)
    search = verbs.add_parser("search", help="find tasks, or list them all")
    search.add_argument("words", nargs="*", metavar="TEXT")
    for name, meaning in FILTERS.items():
        search.add_argument(f"--{name}", help=meaning)
    search.add_argument("--withdrawn", action="store_true", help="list the withdrawn tasks instead")
    show = verbs.add_parser("show", help="describe a task, or print one of its files")
    show.add_argument("id", metavar="ID")
    show.add_argument("file", nargs="?", metavar="FILE")
    take = verbs.add_parser("import", help="import task folders as they are")
    take.add_argument("paths", nargs="+", type=Path, metavar="PATH", help="a task folder, a folder of them, or a zip")
    export = verbs.add_parser("export", help="write tasks as task folders")
    export.add_argument("path", type=Path, metavar="PATH", help="a new .zip, or a new or empty folder")
    export.add_argument("ids", nargs="*", metavar="ID", help="default: all that have not been withdrawn")
    withdraw = verbs.add_parser("withdraw", help="stop listing and offering a task, and keep its files")
    withdraw.add_argument("id", metavar="ID")
    withdraw.add_argument("reason", metavar="REASON")
    verbs.add_parser("reinstate", help="undo a withdrawal").add_argument("id", metavar="ID")
    for verb in (search, show, take):
        verb.add_argument("--json", action="store_true", help="print one JSON document")


def run(options: Namespace) -> int:
    home.set_up()
    from django.http import Http404

    from knowledge_base.errors import CardError, QueryError
    from webapp.archive import shipped, terminal
    from webapp.archive.records import ArchiveError

    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]  # as the tasks are, in any locale
    shipped.install()
    try:
        return terminal.VERBS[options.verb](options) or 0
    except (ArchiveError, CardError, QueryError, Http404) as error:
        raise CommandError(str(error), BAD_INPUT) from None
