"""`opwright knowledge search`."""

from argparse import ArgumentParser, Namespace

from knowledge_base.commands import Answer
from knowledge_base.library import live_library
from knowledge_base.search import parse_query, search


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("words", nargs="*", help="plain text: a question, an identifier or an error message")
    for name in ("-k", "--offset", "--type", "--tag", "--status"):
        parser.add_argument(name)


def run(options: Namespace) -> Answer:
    query = parse_query({**vars(options), "q": " ".join(options.words)})
    found = search(live_library(), query)
    paragraphs = [f"{hit.title}\n  {hit.id} ({hit.status}, {hit.trust})\n  {hit.snippet}" for hit in found.results]
    if found.total and query.q and not found.confident:
        paragraphs.insert(0, "No card fits well. These share some of the words.")
    paragraphs.append(f"{len(found.results)} of {found.total} shown." if found.total else "No card matches.")
    return Answer(found, "\n\n".join(paragraphs))
