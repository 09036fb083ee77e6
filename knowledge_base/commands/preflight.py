"""`opwright knowledge preflight`."""

from argparse import ArgumentParser, Namespace

from knowledge_base.commands import Answer
from knowledge_base.library import live_library
from knowledge_base.preflight import preflight


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("family")
    parser.add_argument("--paradigm", action="append", default=[])
    parser.add_argument("--target", default="ascend950")


def run(options: Namespace) -> Answer:
    notes = preflight(live_library(), options.family, options.paradigm, options.target)
    return Answer({"cards": notes}, "\n\n".join(f"{n.title}\n  {n.id}\n  {n.advice}" for n in notes))
