"""`opwright knowledge`: the cards from the command line."""

import sys
from argparse import Namespace
from importlib import import_module
from typing import Any

import msgspec
from django.core.management.base import BaseCommand, CommandError, CommandParser

from knowledge_base.commands import VERBS, Answer
from knowledge_base.errors import CardError, QueryError

_BAD_INPUT = 2


class _VerbParser(CommandParser):
    """Imports its verb's module when that verb is chosen, and not before."""

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        module = import_module(f"knowledge_base.commands.{self.get_default('verb_module')}")
        module.add_arguments(self)
        self.add_argument("--json", action="store_true", help="print one JSON document")
        self.set_defaults(run_verb=module.run)
        return super().parse_known_args(args, namespace)


class Command(BaseCommand):
    help = "Search, read and keep the knowledge cards."
    requires_system_checks = []  # they would import every page, which takes longer than a search
    suppressed_base_arguments = {
        "--version", "--verbosity", "--settings", "--pythonpath", "--traceback", "--no-color", "--force-color",
    }  # fmt: skip

    def add_arguments(self, parser: CommandParser) -> None:
        verbs = parser.add_subparsers(dest="verb", required=True, metavar="VERB", parser_class=_VerbParser)
        for name, (module, purpose) in VERBS.items():
            verb = verbs.add_parser(name, help=purpose, description=purpose)
            verb.set_defaults(verb_module=module)

    def handle(self, *args: Any, **options: Any) -> None:
        try:
            answer: Answer = options["run_verb"](Namespace(**options))
        except (CardError, QueryError) as error:
            if options["json"]:
                self.stdout.write(msgspec.json.encode({"detail": str(error)}).decode())
            raise CommandError(_printable(str(error)), returncode=_BAD_INPUT) from None
        self.stdout.write(msgspec.json.encode(answer.document).decode() if options["json"] else _printable(answer.text))
        if answer.exit_code:
            sys.exit(answer.exit_code)


def _printable(text: str) -> str:
    """A card's control characters must not reach the terminal as commands."""
    return text.translate(dict.fromkeys({*range(0x20), *range(0x7F, 0xA0)} - {ord("\n"), ord("\t")}, "?"))
