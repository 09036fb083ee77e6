"""Readers of the settings that an admin types. A bad value is kept as a problem, for the system checks to report."""

import os
import re
from collections.abc import Callable
from typing import NamedTuple, TypeVar
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

Value = TypeVar("Value")

problems: list[str] = []

_HOST = re.compile(r"\*|\.?[a-z0-9-]+(\.[a-z0-9-]+)*|\[[0-9a-f:.]+\]")


class PublicUrl(NamedTuple):
    scheme: str
    host: str
    netloc: str  # with the port, unless it is the scheme's own

    @property
    def origin(self) -> str:
        return f"{self.scheme}://{self.netloc}"


def _read(name: str, parse: Callable[[str], Value], default: Value, fix: str) -> Value:
    """Empty is the same as unset, which is what a compose file passes on for a variable that nobody gave."""
    text = os.environ.get(name, "").strip()
    try:
        return parse(text) if text else default
    except (ValueError, KeyError, OSError):
        problems.append(f"{name} is {text!r}. {fix}")
        return default


def number(name: str, default: int, least: int = 0, most: int = 10**9) -> int:
    def parse(text: str) -> int:
        if not least <= int(text) <= most:
            raise ValueError
        return int(text)

    return _read(name, parse, default, f"Give a whole number from {least} to {most}, such as {default}.")


def time_zone(name: str) -> str:
    return _read(name, lambda text: ZoneInfo(text).key, "UTC", "Give a zone's full name, such as Asia/Shanghai.")


def host_names(name: str) -> list[str]:
    def parse(text: str) -> list[str]:
        return [_host(part) for part in text.replace(",", " ").split()]

    return _read(name, parse, [], "Give host names with commas between them, and with no scheme or port.")


def public_url(name: str) -> PublicUrl | None:
    def parse(text: str) -> PublicUrl:
        url = urlsplit(text)
        if url.scheme not in ("http", "https") or url.path.strip("/") or url.query or url.fragment or url.username:
            raise ValueError
        host = _host(f"[{url.hostname}]" if "[" in url.netloc else url.hostname or "")
        has_usual_port = url.port in (None, 443 if url.scheme == "https" else 80)
        return PublicUrl(url.scheme, host, host if has_usual_port else f"{host}:{url.port}")

    return _read(name, parse, None, "Give the address that people open, with no path: https://opwright.example.org")


def web_url(name: str) -> str:
    def parse(text: str) -> str:
        url = urlsplit(text)
        if url.scheme not in ("http", "https") or not url.hostname or url.port == 0 or url.query or url.fragment:
            raise ValueError
        return text

    return _read(name, parse, "", "Give the web server's address with its scheme: http://web.example.org:8000")


def _host(text: str) -> str:
    if not _HOST.fullmatch(text.lower()):
        raise ValueError
    return text.lower()
