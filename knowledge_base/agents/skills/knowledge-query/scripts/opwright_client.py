"""Calls an Opwright server's knowledge API, with the standard library of Python 3.9 or later."""

from __future__ import annotations

import json
import os
import sys
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import Any, NoReturn
from urllib.parse import urlencode, urlsplit

BAD_INPUT, NO_SERVER = 2, 3


def address() -> str:
    return _setting("OPWRIGHT_URL").rstrip("/")


def get(path: str, **parameters: Any) -> Any:
    given = {name: value for name, value in parameters.items() if value not in (None, "")}
    return _call("GET", f"{path}/?{urlencode(given, errors='replace')}", None)


def post(path: str, **fields: Any) -> Any:
    return _call("POST", f"{path}/", json.dumps({name: value for name, value in fields.items() if value is not None}))


def read(name: str) -> str:
    """A file's text, or standard input's for `-`."""
    try:
        with open(0 if name == "-" else name, encoding="utf-8-sig") as file:  # noqa: PTH123 - 0 is no path
            return file.read()
    except UnicodeDecodeError:
        stop(f"{name} is not UTF-8; save it as UTF-8.", BAD_INPUT)
    except OSError as error:
        stop(f"{name} cannot be read: {error.strerror}.", BAD_INPUT)


def encoded(answer: Any) -> bytes:
    text = answer if isinstance(answer, str) else json.dumps(answer, ensure_ascii=False, separators=(",", ":"))
    return f"{text}\n".encode(errors="replace")


def stop(message: str, exit_code: int) -> NoReturn:
    print(message, file=sys.stderr)
    sys.exit(exit_code)


def _setting(name: str) -> str:
    return os.environ.get(name, "").strip() or stop(f"{name} is not set. Ask the user for it.", NO_SERVER)


def _call(method: str, path: str, body: str | None) -> Any:
    """Unlike urllib, http.client follows no redirect and uses no proxy, so the token goes to the server alone."""
    url = urlsplit(address())
    if url.scheme not in ("http", "https") or not url.hostname:
        stop("OPWRIGHT_URL should look like http://127.0.0.1:8000.", NO_SERVER)
    headers = {"Authorization": f"Bearer {_setting('OPWRIGHT_TOKEN')}", "Content-Type": "application/json"}
    try:
        connection = (HTTPSConnection if url.scheme == "https" else HTTPConnection)(url.netloc, timeout=120)
        connection.request(method, f"{url.path}/api/v1/knowledge/{path}", body, headers)
        response = connection.getresponse()
        answer = json.load(response)
    except (OSError, HTTPException, ValueError) as error:
        stop(f"No Opwright server answers at {address()} ({type(error).__name__}).", NO_SERVER)
    if response.status >= 300:
        is_ours = response.status in (400, 404, 413, 422)
        stop(answer.get("detail", response.reason), BAD_INPUT if is_ours else NO_SERVER)
    return answer
