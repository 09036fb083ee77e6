"""`opwright knowledge neighbors`."""

from argparse import ArgumentParser, Namespace

from knowledge_base import verbs
from knowledge_base.commands import Answer
from knowledge_base.commands.options import add_options, caller
from knowledge_base.neighbors import Around
from knowledge_base.parameters import parse


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("id", help="the card's path in the bundle")
    add_options(parser, Around, but="id")


def run(options: Namespace) -> Answer:
    found = verbs.neighbors(parse(Around, vars(options)), caller())
    lines = [f"{card.relation.replace('_', ' '):12} {card.id}: {card.title}" for card in found.neighbors]
    return Answer(found, "\n".join(lines) or "The card has no neighbours.")
