"""`opwright knowledge discover`."""

from argparse import ArgumentParser, Namespace

from msgspec.structs import asdict

from knowledge_base import verbs
from knowledge_base.commands import Answer
from knowledge_base.commands.options import add_options, caller
from knowledge_base.discovery import Survey
from knowledge_base.parameters import parse


def add_arguments(parser: ArgumentParser) -> None:
    add_options(parser, Survey, but="")


def run(options: Namespace) -> Answer:
    holdings = verbs.discover(parse(Survey, vars(options)), caller())
    lines = [f"Cards in use: {holdings.cards}. Unreadable files: {holdings.unreadable}."]
    for name, counts in asdict(holdings).items():
        if isinstance(counts, dict) and counts:
            lines.append(f"{name}: " + ", ".join(f"{value} ({count})" for value, count in counts.items()))
    return Answer(holdings, "\n\n".join(lines))
