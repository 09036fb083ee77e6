"""The verbs of `opwright knowledge`. Each is a module with `add_arguments(parser)` and `run(options) -> Answer`.

A verb reports bad input by raising CardError or QueryError. Progress goes to standard error.
"""

from typing import NamedTuple

# Each verb's module and purpose. A module is imported only when its verb is chosen, so that a search starts quickly.
VERBS = {
    "search": ("search", "Find cards. With no words, list them."),
    "preflight": ("preflight", "The few cards to read first for a task or an error log, with their fixes."),
    "get": ("get", "Print a card, or one section of it."),
    "ingest": ("ingest", "Take in cards, notes, skills and traces from folders, zips and files."),
    "lint": ("lint", "List what is wrong with the cards. Exits with 1 if any finding is an error."),
    "eval": ("evaluate", "Measure search against a file of queries with known answers."),
    "neighbors": ("neighbors", "The cards around one: its links, its replacement and those on its subject."),
    "grep": ("grep", "Find the lines that match a regular expression."),
    "discover": ("discover", "Count the cards by status, type, tag, platform and folder."),
    "feedback": ("feedback", "Say whether a card helped."),
    "connect": ("connect", "Print a coding agent's MCP settings, and give it the skills."),
    "export": ("export", "Write the cards to a folder or a zip, as OKF 0.2, okf.v1 or the cannbot profile."),
    "reindex": ("reindex", "Rebuild the search index, and name the files that are not readable cards."),
}


class Answer(NamedTuple):
    document: object  # printed with --json: anything that msgspec encodes
    text: str  # the same for a person to read
    exit_code: int = 0
