"""Anthropic's Messages protocol."""

from typing import Any

import anthropic
import msgspec
from httpx2 import AsyncClient
from msgspec import Struct, field

from generator.authors.endpoints.arrival import Arrival, Count, Ending
from generator.authors.endpoints.messages import Prompt
from generator.authors.endpoints.settings import Settings

_ENDINGS: dict[str, Ending] = {
    "max_tokens": "cut_off",
    "model_context_window_exceeded": "cut_off",
    "refusal": "refused",
}


class _Counts(Struct):
    input_tokens: Count = None
    cache_creation_input_tokens: Count = None
    cache_read_input_tokens: Count = None
    output_tokens: Count = None


class _Refusal(Struct):
    explanation: str | None = None


class _Part(Struct):
    """A block, a change to one, or a change to the message."""

    text: str | None = None
    thinking: str | None = None
    stop_reason: str | None = None
    stop_details: _Refusal | None = None
    usage: _Counts | None = None


class _Event(_Part):
    """From a server that does not stream, it is the message itself."""

    message: _Part | None = None
    content_block: _Part | None = None
    delta: _Part | None = None
    content: list[_Part] = field(default_factory=list)


async def start(http: AsyncClient, settings: Settings, prompt: Prompt, limit: int, rejected: set[str]) -> Any:
    client = anthropic.AsyncAnthropic(
        api_key="unused",
        base_url=settings.url,
        http_client=http,
        max_retries=0,
        timeout=http.timeout,
        open_telemetry=False,
    )
    first, *later = prompt.messages
    turns: Any = [{"role": first.role, "content": _cached(first.text)}]
    turns += [{"role": message.role, "content": message.text} for message in later]
    system = _cached(prompt.system) if prompt.system else anthropic.omit
    return await client.messages.create(
        model=settings.model, system=system, messages=turns, max_tokens=limit, stream=True
    )


def _cached(text: str) -> Any:
    return [{"type": "text", "text": text, "cache_control": {"type": "ephemeral"}}]


def take(data: object, arrival: Arrival) -> None:
    event = msgspec.convert(data, _Event)
    for part in filter(None, (event.message, event.content_block, event.delta, *event.content, event)):
        arrival.add(part.text or "", part.thinking or "")
        if part.stop_reason:
            arrival.ending = _ENDINGS.get(part.stop_reason, "complete")
            arrival.refusal = (part.stop_details or _Refusal()).explanation or ""
        if part.usage:
            _count(part.usage, arrival)


def _count(counts: _Counts, arrival: Arrival) -> None:
    """Counts are totals so far, `input_tokens` leaves the cache out, and only the last `output_tokens` is whole."""
    read = sum(filter(None, (counts.input_tokens, counts.cache_creation_input_tokens, counts.cache_read_input_tokens)))
    arrival.input_tokens = max(arrival.input_tokens, read)
    arrival.cached_tokens = counts.cache_read_input_tokens or arrival.cached_tokens
    if arrival.ending:
        arrival.output_tokens = counts.output_tokens or 0
