"""What a failed try means, and whether another is worth making."""

import json
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import NamedTuple

import msgspec

from generator.authors.endpoints.messages import Outcome

# Both providers answer 429 for an empty account too. Only the body tells it from a rate limit.
_NO_QUOTA = re.compile(
    r"insufficient_quota|billing_error|credit.balance|(?:spend|usage)_limit_(?:exceeded|reached)|API usage limits", re.I
)
_TOO_LONG = re.compile(
    r"context.(?:length|size|window|limit)|(?:prompt|input) is too long|maximum model length|request.too.large", re.I
)
_FILTERED = re.compile(r"content_filter|content_policy_violation|invalid_prompt")
_ADVICE = {
    401: "did not accept the key. Check OPWRIGHT_LLM_KEY.",
    403: "does not allow this request. Check what OPWRIGHT_LLM_KEY may use.",
    404: "has no such model or address. Check OPWRIGHT_LLM_MODEL and OPWRIGHT_LLM_URL, which often ends in /v1.",
}
# An error inside a stream comes after status 200, so its type stands for its status.
_STATUSES = {
    "invalid_request_error": 400, "authentication_error": 401, "permission_error": 403, "not_found_error": 404,
    "rate_limit_error": 429,
}  # fmt: skip


class ReportedError(Exception):
    """An error that a server sent as if it were a reply."""

    def __init__(self, body: object) -> None:
        self.body = body


class Trouble(NamedTuple):
    what: str  # follows "The endpoint"
    detail: str = ""  # not ours, so it may hold the key
    tries: int = 1  # how many are worth making in all
    wait: float | None = None  # the seconds that the server asked for
    outcome: Outcome = "unavailable"


BROKEN_OFF = Trouble("ended its answer before the reply was whole. Check OPWRIGHT_LLM_PROVIDER and _URL.", tries=3)


def trouble_of(error: Exception) -> Trouble:
    """The two clients have no base class in common, but their errors have the same attributes."""
    if isinstance(error, TimeoutError):
        return Trouble("sent no text for longer than OPWRIGHT_LLM_TIMEOUT.", tries=2)
    if isinstance(error, json.JSONDecodeError | UnicodeError | msgspec.MsgspecError):
        return Trouble("sent something that is not a reply. Check OPWRIGHT_LLM_PROVIDER and _URL.", str(error), 3)
    body, response = getattr(error, "body", None), getattr(error, "response", None)
    if body is None and response is None:
        cause = error.__cause__ or error
        return Trouble("could not be reached, or dropped the connection.", f"{type(cause).__name__}: {cause}", 3)
    status, headers = (200, {}) if response is None else (response.status_code, response.headers)
    return _answered(status, body.get("error") or body if isinstance(body, dict) else body, headers)


def _answered(status: int, error: object, headers: Mapping[str, str]) -> Trouble:
    fields, whole = error if isinstance(error, dict) else {}, str(error or "")
    said = str(fields.get("message") or whole)
    detail = said if status == 200 else f"HTTP {status} {said}"
    if status == 200:
        code = fields.get("code")  # where vLLM and llama.cpp put the status
        status = code if isinstance(code, int) and 400 <= code < 600 else _STATUSES.get(str(fields.get("type")), 500)
    if status == 402 or _NO_QUOTA.search(whole):
        return Trouble("says that the account's credit or quota is spent.", detail)
    if status == 413 or _TOO_LONG.search(whole):
        return Trouble("finds the prompt too long. Lower OPWRIGHT_LLM_CONTEXT_TOKENS.", detail, outcome="too_long")
    if status == 400 and _FILTERED.search(whole):
        return Trouble("refused the prompt.", detail, outcome="refused")
    if status in (408, 409, 429) or status >= 500:
        what = "is limiting the rate of calls." if status == 429 else "is overloaded or failing."
        return Trouble(what, detail, 1 if headers.get("x-should-retry") == "false" else 7, _retry_after(headers))
    if status < 400:
        return Trouble("redirects to another address, which is not followed. Check OPWRIGHT_LLM_URL.", detail)
    if status == 400 and re.search("max_(completion_)?tokens", whole):
        return Trouble("does not allow replies this long. Lower OPWRIGHT_LLM_REPLY_TOKENS.", detail)
    return Trouble(_ADVICE.get(status, "rejected the request."), detail)


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        with suppress(KeyError, ValueError):
            return max(0.0, float(headers[name]) * unit)
    with suppress(KeyError, ValueError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None
