"""A loopback server that answers OpenAI's and Anthropic's protocols from a script, and records what it is asked.

    with Scripted(Fail(429, headers={"retry-after": "0"}), "a reply", Say("half a", stop="length")) as server:
        server.endpoint().ask(...)

Each request takes the next step. A step may also be a function from the request to a step.
"""

import json
import threading
from collections import deque
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from generator.authors.endpoints import Endpoint, Settings

KEY = "sk-scripted-4f9a1c7e20b85d63"
ANTHROPIC_STOPS = {"stop": "end_turn", "length": "max_tokens", "content_filter": "refusal"}


@dataclass
class Say:
    text: str
    stop: str | None = "stop"  # in OpenAI's words where both have one; None breaks the stream off
    usage: tuple[int, int] | None = (100, 20)  # tokens in and out
    cached: int = 0
    reasoning: str = ""
    error: dict | None = None  # sent inside the stream, after the text


@dataclass
class Fail:
    status: int
    message: str = "Scripted failure"
    error: dict = field(default_factory=dict)  # more fields, such as `type` and `code`
    headers: dict = field(default_factory=lambda: {"retry-after": "0"})


@dataclass
class Raw:
    content: str
    content_type: str = "text/event-stream"
    status: int = 200
    headers: dict = field(default_factory=dict)


@dataclass
class Hang:
    """Sends `content` as the start of a stream, if there is any, and then nothing until the server stops."""

    content: str = ""


@dataclass
class Request:
    path: str
    headers: dict
    body: dict

    @property
    def texts(self):
        """The system prompt, then each message."""
        contents = [self.body.get("system"), *(message["content"] for message in self.body["messages"])]
        return [each if isinstance(each, str) else "".join(part["text"] for part in each) for each in contents if each]

    @property
    def prompt(self):
        return "\n".join(self.texts)


class Scripted(ThreadingHTTPServer):
    def __init__(self, *steps):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.steps, self.requests = deque(steps), []
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.hanging, self.stopping = threading.Event(), threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.stopping.set()
        self.shutdown()
        self.server_close()

    def add(self, *steps):
        self.steps.extend(steps)

    def environment(self, provider="openai", **settings):
        given = {"provider": provider, "url": f"{self.url}/v1", "model": "scripted", "key": KEY} | settings
        return {f"OPWRIGHT_LLM_{name.upper()}": str(value) for name, value in given.items()}

    def endpoint(self, provider="openai", **settings):
        return Endpoint(Settings.read(self.environment(provider, **settings)))

    def next_step(self, request):
        self.requests.append(request)
        step = self.steps.popleft() if self.steps else Fail(400, "The script has no more steps")
        step = step(request) if callable(step) else step
        return Say(step) if isinstance(step, str) else step


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        step = self.server.next_step(Request(self.path, headers, body))
        events = {"/v1/chat/completions": _openai_events, "/v1/messages": _anthropic_events}[self.path]
        match step:
            case Say():
                self._send(Raw("".join(events(step))))
            case Fail():
                error = {"type": "error", "error": {"type": "api_error", "message": step.message} | step.error}
                self._send(Raw(json.dumps(error), "application/json", step.status, step.headers))
            case Raw():
                self._send(step)
            case Hang():
                if step.content:
                    self._send(Raw(step.content))
                self.server.hanging.set()
                self.server.stopping.wait()

    def _send(self, raw):
        self.send_response(raw.status)
        for name, value in ({"content-type": raw.content_type} | raw.headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(raw.content.encode())

    def log_message(self, *_):
        pass


def _pieces(text):
    size = max(7, len(text) // 8)
    return [text[start : start + size] for start in range(0, len(text), size)]


def openai_event(delta=None, finish_reason=None, **more):
    choices = [] if delta is None else [{"index": 0, "delta": delta, "finish_reason": finish_reason}]
    chunk = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 0, "model": "scripted"}
    return f"data: {json.dumps(chunk | {'choices': choices} | more)}\n\n"


def _openai_events(say):
    yield openai_event({"role": "assistant", "content": None})
    yield from (openai_event({"reasoning_content": piece}) for piece in _pieces(say.reasoning))
    yield from (openai_event({"content": piece}) for piece in _pieces(say.text))
    if say.error:
        yield f"data: {json.dumps({'error': say.error})}\n\n"
    elif say.stop:
        yield openai_event({}, say.stop)
        if say.usage:
            counts = {"prompt_tokens": say.usage[0], "completion_tokens": say.usage[1], "total_tokens": sum(say.usage)}
            yield openai_event(usage=counts | {"prompt_tokens_details": {"cached_tokens": say.cached}})
        yield "data: [DONE]\n\n"


def anthropic_event(kind, **fields):
    return f"event: {kind}\ndata: {json.dumps({'type': kind} | fields)}\n\n"


def _anthropic_events(say):
    first = last = None
    if say.usage:
        first = {"input_tokens": say.usage[0] - say.cached, "cache_read_input_tokens": say.cached, "output_tokens": 1}
        last = {"output_tokens": say.usage[1]}
    yield anthropic_event("message_start", message={"id": "msg_1", "role": "assistant", "content": [], "usage": first})
    yield anthropic_event("ping")
    blocks = [(kind, text) for kind, text in (("thinking", say.reasoning), ("text", say.text)) if text]
    for index, (kind, text) in enumerate(blocks):
        yield anthropic_event("content_block_start", index=index, content_block={"type": kind, kind: ""})
        for piece in _pieces(text):
            yield anthropic_event("content_block_delta", index=index, delta={"type": f"{kind}_delta", kind: piece})
        yield anthropic_event("content_block_stop", index=index)
    if say.error:
        yield anthropic_event("error", error=say.error)
    elif say.stop:
        stop = ANTHROPIC_STOPS.get(say.stop, say.stop)
        yield anthropic_event("message_delta", delta={"stop_reason": stop}, usage=last)
        yield anthropic_event("message_stop")
