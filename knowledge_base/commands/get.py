"""`opwright knowledge get`."""

from argparse import ArgumentParser, Namespace

from knowledge_base.commands import Answer
from knowledge_base.library import live_library


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("id", help="the card's path in the bundle")


def run(options: Namespace) -> Answer:
    card = live_library().get(options.id)
    return Answer(card, card.text)
