"""What the verbs that read cards share on the command line: options taken from their input types, and wording."""

import getpass
from argparse import ArgumentParser
from typing import Any

import msgspec
from msgspec import Struct

from knowledge_base.verbs import Caller


def add_options(parser: ArgumentParser, kind: type[Struct], but: str) -> None:
    """An option for each of the input's fields, but for the one that the verb takes in its own way."""
    _, definitions = msgspec.json.schema_components([kind])
    for name, field in definitions[kind.__name__]["properties"].items():
        if name == but:
            continue
        flag = "-k" if name == "k" else f"--{name.replace('_', '-')}"
        if field.get("type") == "boolean":
            parser.add_argument(flag, action="store_true", help=field["description"])
        else:
            default = f" Default: {field['default']}." if field.get("default") else ""
            parser.add_argument(flag, choices=field.get("enum"), help=field["description"] + default)


def caller() -> Caller:
    return Caller("command", getpass.getuser())


def paragraph(card: Any, text: str) -> str:
    disputed = ", disputed by a device" if getattr(card, "disputes", None) else ""
    return f"{card.title}\n  {card.id} ({card.status}, {card.trust}{disputed})\n{text}"


def count_shown(shown: int, total: int) -> str:
    return f"{shown} of {total} shown." if total else "No card matches."
