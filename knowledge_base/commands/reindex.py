"""`opwright knowledge reindex`."""

from argparse import ArgumentParser, Namespace

from knowledge_base.commands import Answer
from knowledge_base.library import live_library, problems


def add_arguments(parser: ArgumentParser) -> None:
    """It takes none."""


def run(options: Namespace) -> Answer:
    snapshot = live_library().reindex()
    broken = problems(snapshot)
    indexed = len(snapshot.entries) - len(broken)
    lines = [f"Indexed {indexed} cards.", *(f"Left out {problem}" for problem in broken)]
    return Answer({"indexed": indexed, "problems": broken}, "\n".join(lines))
