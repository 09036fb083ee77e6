"""`opwright knowledge grep`."""

from argparse import ArgumentParser, Namespace

from knowledge_base import verbs
from knowledge_base.commands import Answer
from knowledge_base.commands.options import add_options, caller, count_shown, paragraph
from knowledge_base.grep import Pattern
from knowledge_base.parameters import parse


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("pattern", help="an RE2 regular expression, matched within each line")
    add_options(parser, Pattern, but="pattern")


def run(options: Namespace) -> Answer:
    found = verbs.grep(parse(Pattern, vars(options)), caller())
    paragraphs = [
        paragraph(card, "\n".join(f"  {line.number}: {line.text}" for line in card.lines)) for card in found.results
    ]
    paragraphs.append(count_shown(len(found.results), found.total))
    if not found.complete:
        paragraphs.append(f"Time ran out after {found.searched} cards. Filters make the search shorter.")
    return Answer(found, "\n\n".join(paragraphs))
