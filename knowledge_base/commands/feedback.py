"""`opwright knowledge feedback`."""

from argparse import ArgumentParser, Namespace

from knowledge_base import verbs
from knowledge_base.commands import Answer
from knowledge_base.commands.options import caller
from knowledge_base.parameters import parse


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("id", help="the card's path in the bundle")
    verdict = parser.add_mutually_exclusive_group(required=True)
    verdict.add_argument("--helped", action="store_true")
    verdict.add_argument("--did-not-help", action="store_true")
    parser.add_argument("--note", help="what was wrong or missing, for the curators")


def run(options: Namespace) -> Answer:
    recorded = verbs.feedback(parse(verbs.Feedback, vars(options)), caller())
    return Answer(recorded, f"Recorded that {recorded.id} {'helped' if recorded.helped else 'did not help'}.")
