"""Dates and times as people type them."""

import re
import unicodedata
import warnings
from contextlib import suppress
from datetime import UTC, datetime

_LONGEST = 64
_CHINESE_DATE = re.compile(r"(\d{4})\s*年\s*(\d\d?)\s*月\s*(\d\d?)\s*[日号]?")
# The parser takes what a text leaves out from a default, so two defaults show whether anything is missing.
_DEFAULTS = datetime(2000, 1, 1), datetime(2004, 3, 3)


def iso(text: str) -> str:
    """`2026-03-25T09:00:00Z`. A time without a zone is UTC. Raises ValueError, with the cause, rather than guess."""
    try:
        readings = {_in_utc(datetime.fromisoformat(text))}
    except (ValueError, OverflowError):
        readings = _readings(text) if len(text) <= _LONGEST else set()
    if len(readings) != 1:
        cause = "could mean more than one day" if readings else "is not a date"
        raise ValueError(f"{text[:_LONGEST]!r} {cause}; write it as YYYY-MM-DD")
    return readings.pop().isoformat(timespec="seconds").replace("+00:00", "Z")


def _readings(text: str) -> set[datetime]:
    from dateutil import parser  # few cards need it, and a search should not wait for the import

    text = _CHINESE_DATE.sub(r"\1-\2-\3 ", unicodedata.normalize("NFKC", text))
    # Nobody writes the year, the day and then the month.
    orders = [(False, True)] if re.match(r"\d{4}", text) else [(False, False), (True, False), (False, True)]
    with suppress(ValueError, OverflowError, parser.UnknownTimezoneWarning), warnings.catch_warnings(action="error"):
        return {
            _in_utc(parser.parse(text, default=default, dayfirst=day_first, yearfirst=year_first))
            for default in _DEFAULTS
            for day_first, year_first in orders
        }
    return set()


def _in_utc(moment: datetime) -> datetime:
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
