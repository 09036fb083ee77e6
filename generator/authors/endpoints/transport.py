"""One try of a call, streamed so that a long reply is no time-out and a cancellation closes the connection."""

import asyncio
import json
import logging
import re
import threading
from collections.abc import AsyncIterator
from importlib import import_module
from typing import Any

import httpx2

from generator.authors.endpoints.arrival import Arrival
from generator.authors.endpoints.messages import Prompt
from generator.authors.endpoints.settings import Settings
from generator.authors.endpoints.troubles import BROKEN_OFF, ReportedError, Trouble, trouble_of

_PROTOCOLS = {"openai": ".openai_chat", "anthropic": ".anthropic_messages"}  # each takes a second to import
_HEADERS = {"host", "accept", "accept-encoding", "content-type", "content-length", "user-agent", "anthropic-version"}
_LOOPBACK = re.compile(r"http://(?:localhost|127[\d.]+|\[::1\])(?:[:/]|$)", re.IGNORECASE)
_TIMEOUT = httpx2.Timeout(None, connect=20)  # once connected, the reply's progress is what counts
_CANCEL_SECONDS = 0.05
_MOST_BYTES_PER_TOKEN = 10  # past this, the server is ignoring the limit on the reply


class Transport:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._rejected = settings, set[str]()
        self._protocol = import_module(_PROTOCOLS[settings.provider], __package__)
        for name in (settings.provider, "httpx2"):  # OPENAI_LOG and its like would log what the server sends
            logging.getLogger(name).setLevel(logging.WARNING)

    def send(self, prompt: Prompt, limit: int, cancel: threading.Event) -> tuple[Arrival, Trouble | None]:
        """No exception gets out, since the clients' hold the request and so the key."""
        arrival = Arrival()
        try:
            asyncio.run(self._unless_cancelled(prompt, limit, arrival, cancel))
        except Exception as error:
            arrival.accepted |= isinstance(error, TimeoutError)
            if not arrival.ending:  # otherwise only the counts are lost
                return arrival, trouble_of(error)
        return arrival, None if arrival.ending else BROKEN_OFF

    async def _unless_cancelled(self, prompt: Prompt, limit: int, arrival: Arrival, cancel: threading.Event) -> None:
        receiving = asyncio.create_task(self._receive(prompt, limit, arrival))
        while not cancel.is_set():
            if (await asyncio.wait([receiving], timeout=_CANCEL_SECONDS))[0]:
                return receiving.result()
        arrival.accepted = True
        return None  # asyncio.run cancels what is left

    async def _receive(self, prompt: Prompt, limit: int, arrival: Arrival) -> None:
        patience = self._settings.timeout
        async with self._client() as http, asyncio.timeout(patience) as deadline:
            stream = await self._protocol.start(http, self._settings, prompt, limit, self._rejected)
            arrival.accepted = True
            async for event in _events(stream):
                before = arrival.size
                self._protocol.take(event, arrival)
                if arrival.size > limit * _MOST_BYTES_PER_TOKEN and not arrival.ending:
                    arrival.ending = "cut_off"
                    return
                if arrival.size > before:  # a server's keep-alives are no progress
                    deadline.reschedule(asyncio.get_running_loop().time() + patience)

    def _client(self) -> httpx2.AsyncClient:
        """It follows no redirect, and sends nothing that is meant for this host through a proxy."""
        is_local = _LOOPBACK.match(self._settings.url)
        return httpx2.AsyncClient(trust_env=not is_local, timeout=_TIMEOUT, event_hooks={"request": [self._sign]})

    async def _sign(self, request: httpx2.Request) -> None:
        """The clients add credentials from their own variables, which are not meant for this address."""
        for name in set(request.headers) - _HEADERS:
            del request.headers[name]
        if self._settings.key:
            request.headers["authorization"] = f"Bearer {self._settings.key}"


async def _events(stream: Any) -> AsyncIterator[object]:
    """Some servers answer with one document however they are asked."""
    if "json" in stream.response.headers.get("content-type", ""):
        whole = json.loads(await stream.response.aread())
        if isinstance(whole, dict) and whole.get("error"):
            raise ReportedError(whole)
        yield whole
    else:
        async for event in stream:
            yield event.to_dict(warnings=False) if hasattr(event, "to_dict") else event
