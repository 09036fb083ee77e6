"""`opwright knowledge search`."""

from argparse import ArgumentParser, Namespace

from knowledge_base import verbs
from knowledge_base.commands import Answer
from knowledge_base.commands.options import add_options, caller, count_shown, paragraph
from knowledge_base.parameters import parse
from knowledge_base.search import Query


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("words", nargs="*", help="plain text: a question, an identifier or an error message")
    add_options(parser, Query, but="q")


def run(options: Namespace) -> Answer:
    query = parse(Query, {**vars(options), "q": " ".join(options.words)})
    found = verbs.search(query, caller())
    paragraphs = [f"{old.id} is retired. Read {old.replaced_by} instead." for old in found.replaced]
    if found.total and query.q and not found.confident:
        paragraphs.append("No card fits well. These share some of the words.")
    paragraphs += [paragraph(hit, f"  {hit.snippet}") for hit in found.results]
    return Answer(found, "\n\n".join([*paragraphs, count_shown(len(found.results), found.total)]))
