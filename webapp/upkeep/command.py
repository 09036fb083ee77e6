"""What the three commands share."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

from webapp import home
from webapp.commands import BROKEN, CommandError
from webapp.upkeep import UpkeepError


def set_up_existing() -> None:
    """A mistyped OPWRIGHT_HOME would otherwise be set up, and its backup would hold nothing."""
    home.check_whole(home.location())
    if not home.secret_key():
        raise UpkeepError(f"{home.location()} is not a data folder. Set OPWRIGHT_HOME as for the server.")
    home.set_up()


@contextmanager
def tidily(outcome: str) -> Iterator[None]:
    """SIGTERM unwinds as Ctrl-C does, and a full disk or a lost database is reported without a traceback."""
    from django.db import Error as DatabaseError

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    except (OSError, DatabaseError) as error:
        raise CommandError(f"{outcome}: {error}", BROKEN) from error


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def megabytes(size: int) -> str:
    return f"{size / 1e6:,.1f} MB"
