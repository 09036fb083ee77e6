"""OpenAI's Chat Completions protocol, as OpenAI and the servers that copy it speak it."""

from typing import Any

import msgspec
import openai
from httpx2 import AsyncClient
from msgspec import Struct

from generator.authors.endpoints.arrival import Arrival, Count, Ending
from generator.authors.endpoints.messages import Prompt
from generator.authors.endpoints.settings import OFFICIAL_URLS, Settings
from generator.authors.endpoints.troubles import ReportedError

_ENDINGS: dict[str, Ending] = {"length": "cut_off", "model_length": "cut_off", "content_filter": "refused"}
_BROKEN = ("error", "abort", "insufficient_system_resource")


class _Part(Struct):
    text: str = ""


class _Delta(Struct):
    content: str | list[_Part] | None = None
    refusal: str | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None


class _Choice(Struct):
    delta: _Delta | None = None
    message: _Delta | None = None  # from a server that does not stream
    finish_reason: str | None = None


class _Details(Struct):
    cached_tokens: Count = None


class _Counts(Struct):
    prompt_tokens: Count = None
    completion_tokens: Count = None
    prompt_tokens_details: _Details | None = None


class _Chunk(Struct):
    choices: list[_Choice] | None = None
    usage: _Counts | None = None


async def start(http: AsyncClient, settings: Settings, prompt: Prompt, limit: int, rejected: set[str]) -> Any:
    """`rejected` remembers the options that this server does not take."""
    client = openai.AsyncOpenAI(
        api_key="unused", base_url=settings.url, http_client=http, max_retries=0, timeout=http.timeout
    )
    turns: Any = [{"role": "system", "content": prompt.system}] if prompt.system else []
    turns += [{"role": message.role, "content": message.text} for message in prompt.messages]
    while True:
        # OpenAI's reasoning models reject the old name, and many other servers silently ignore the new one.
        is_new = settings.url == OFFICIAL_URLS["openai"] or "max_tokens" in rejected
        options: dict[str, Any] = {"max_completion_tokens" if is_new else "max_tokens": limit}
        if "stream_options" not in rejected:
            options["stream_options"] = {"include_usage": True}
        try:
            return await client.chat.completions.create(model=settings.model, messages=turns, stream=True, **options)
        except (openai.BadRequestError, openai.UnprocessableEntityError) as error:
            if (option := _rejected_option(error)) not in options:
                raise
            rejected.add(option)


def _rejected_option(error: openai.APIError) -> str:
    if "max_completion_tokens" in error.message and "not supported" in error.message:
        return "max_tokens"
    return "stream_options" if "stream_options" in error.message else ""


def take(event: object, arrival: Arrival) -> None:
    chunk = msgspec.convert(event, _Chunk)
    for choice in (chunk.choices or [])[:1]:
        delta = choice.delta or choice.message or _Delta()
        text = "".join(part.text for part in delta.content) if isinstance(delta.content, list) else delta.content
        arrival.add(text or "", delta.reasoning or delta.reasoning_content or delta.refusal or "")
        arrival.refusal += delta.refusal or ""
        if choice.finish_reason in _BROKEN:
            raise ReportedError({"type": "server_error", "message": f"The reply ended with {choice.finish_reason}."})
        if choice.finish_reason or choice.message:
            arrival.ending = "refused" if arrival.refusal else _ENDINGS.get(choice.finish_reason or "", "complete")
    if counts := chunk.usage:
        arrival.input_tokens, arrival.output_tokens = counts.prompt_tokens or 0, counts.completion_tokens or 0
        arrival.cached_tokens = (counts.prompt_tokens_details or _Details()).cached_tokens or 0
