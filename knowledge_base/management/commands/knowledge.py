"""`opwright knowledge`: the cards from the command line."""

from argparse import ArgumentParser
from typing import Any, get_args

import msgspec
from django.core.management.base import BaseCommand, CommandError, CommandParser

from generator.contract import Family, Paradigm, Target
from knowledge_base.cards import Status
from knowledge_base.errors import CardError, QueryError
from knowledge_base.library import live_library, problems
from knowledge_base.preflight import preflight
from knowledge_base.search import parse_query, search

# What a verb found: its JSON document, and the same for a person to read.
Answer = tuple[object, str]

_BAD_INPUT = 2


class Command(BaseCommand):
    help = "Search and read the knowledge cards."
    requires_system_checks = []  # they would import every page, which takes longer than a search
    suppressed_base_arguments = {
        "--version", "--verbosity", "--settings", "--pythonpath", "--traceback", "--no-color", "--force-color",
    }  # fmt: skip

    def add_arguments(self, parser: CommandParser) -> None:
        verbs = parser.add_subparsers(dest="verb", required=True)

        def add_verb(name: str, purpose: str) -> ArgumentParser:
            verb = verbs.add_parser(name, help=purpose, description=purpose)
            verb.add_argument("--json", action="store_true", help="print one JSON document")
            return verb

        verb = add_verb("search", "Find cards. With no words, list them.")
        verb.add_argument("words", nargs="*", help="plain text: a question, an identifier or an error message")
        verb.add_argument("-k", help="how many results to print (default: 10)")
        verb.add_argument("--offset", help="how many results to skip")
        verb.add_argument("--type", help="only cards of this type")
        verb.add_argument("--tag", help="only cards with this tag")
        verb.add_argument("--status", choices=get_args(Status), help="only cards with this status")
        add_verb("get", "Print one card.").add_argument("id", help="its path in the bundle")
        verb = add_verb("preflight", "Show the cards that a run would be handed.")
        verb.add_argument("family", choices=get_args(Family))
        verb.add_argument("--paradigm", action="append", default=[], choices=get_args(Paradigm))
        verb.add_argument("--target", default="ascend950", choices=get_args(Target))
        add_verb("reindex", "Rebuild the search index, and name the files that are not readable cards.")

    def handle(self, *args: Any, **options: Any) -> None:
        verbs = {"search": _search, "get": _get, "preflight": _preflight, "reindex": _reindex}
        try:
            document, text = verbs[options["verb"]](options)
        except (CardError, QueryError) as error:
            if options["json"]:
                self.stdout.write(msgspec.json.encode({"detail": str(error)}).decode())
            raise CommandError(str(error), returncode=_BAD_INPUT) from None
        self.stdout.write(msgspec.json.encode(document).decode() if options["json"] else _printable(text))


def _search(options: dict[str, Any]) -> Answer:
    query = parse_query({**options, "q": " ".join(options["words"])})
    found = search(live_library(), query)
    paragraphs = [_paragraph(hit, hit.snippet) for hit in found.results]
    if found.total and query.q and not found.confident:
        paragraphs.insert(0, "No card fits well. These share some of the words.")
    paragraphs.append(f"{len(found.results)} of {found.total} shown." if found.total else "No card matches.")
    return found, "\n\n".join(paragraphs)


def _get(options: dict[str, Any]) -> Answer:
    card = live_library().get(options["id"])
    return card, card.text


def _preflight(options: dict[str, Any]) -> Answer:
    notes = preflight(live_library(), options["family"], options["paradigm"], options["target"])
    return {"cards": notes}, "\n\n".join(_paragraph(note, note.advice) for note in notes) or "No card applies."


def _reindex(options: dict[str, Any]) -> Answer:
    snapshot = live_library().reindex()
    broken = problems(snapshot)
    indexed = len(snapshot.entries) - len(broken)
    lines = [f"Indexed {indexed} cards.", *(f"Left out {problem}" for problem in broken)]
    return {"indexed": indexed, "problems": broken}, "\n".join(lines)


def _paragraph(card: Any, text: str) -> str:
    return f"{card.title}\n  {card.id} ({card.status}, {card.trust})\n  {text}"


def _printable(text: str) -> str:
    """A card's control characters must not reach the terminal as commands."""
    return text.translate(dict.fromkeys({*range(0x20), *range(0x7F, 0xA0)} - {ord("\n"), ord("\t")}, "\ufffd"))
