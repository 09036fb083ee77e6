"""Calls through the official clients to a scripted server, in both protocols."""

import json
import threading
from dataclasses import replace
from email.utils import formatdate
from time import time

import pytest

from generator.authors.endpoints import Endpoint, Message
from generator.contract import Usage
from tests.llm.scripted import KEY, Fail, Hang, Raw, Say, Scripted, anthropic_event, openai_event

both = pytest.mark.parametrize("provider", ["openai", "anthropic"])


class Waits(threading.Event):
    """Never cancelled. It notes each wait and skips it."""

    def __init__(self):
        super().__init__()
        self.seconds = []

    def wait(self, timeout=None):
        self.seconds.append(timeout)


@pytest.fixture
def server():
    with Scripted() as server:
        yield server


def ask(server, provider, *steps, spent=None, cancel=None, text="Write a kernel.", **settings):
    server.add(*steps)
    asked = server.endpoint(provider, **settings)
    return asked.ask("You write kernels.", [Message("user", text)], spent or Usage(), cancel or Waits())


@both
def test_a_reply_comes_without_its_reasoning_and_with_the_servers_counts(server, provider):
    reply = ask(server, provider, Say("内核 = kernel()", usage=(900, 70), cached=800, reasoning="Let me think."))
    assert (reply.outcome, reply.text, reply.failure) == ("complete", "内核 = kernel()", None)
    assert reply.usage == Usage(1, 900, 70, 800)
    [request] = server.requests
    assert request.texts == ["You write kernels.", "Write a kernel."]
    assert (request.body["model"], request.body["max_tokens"]) == ("scripted", 16000)
    assert request.headers["authorization"] == f"Bearer {KEY}"
    assert json.dumps(request.body).count("cache_control") == (2 if provider == "anthropic" else 0)


@both
def test_missing_counts_are_estimated_and_say_so(server, provider):
    usage = ask(server, provider, Say("x" * 300, usage=None, reasoning="y" * 300)).usage
    assert (usage.estimated, usage.output_tokens, usage.input_tokens > 0) == (True, 200, True)
    assert (Usage(1, 5, 5) + usage).estimated


@both
@pytest.mark.parametrize(
    ("step", "outcome", "text"),
    [
        (Say("def half(", stop="length"), "cut_off", "def half("),
        (Say("", stop="length", reasoning="Still thinking"), "cut_off", ""),
        (Say("<think>```python\ndraft", stop="length"), "cut_off", ""),
        (Say("Here is", stop="content_filter"), "refused", ""),
        (Say(" \n"), "empty", ""),
        (Fail(400, "prompt is too long: 210000 tokens > 200000 maximum"), "too_long", ""),
        (Fail(400, "Too much", {"code": "context_length_exceeded"}), "too_long", ""),
        (Fail(429, "Request too large for this model on tokens per min"), "too_long", ""),
        (Raw("<h1>Too big</h1>", "text/html", 413), "too_long", ""),
    ],
)
def test_a_bad_reply_is_the_authors_to_repair(server, provider, step, outcome, text):
    reply = ask(server, provider, step)
    assert (reply.outcome, reply.text, len(server.requests)) == (outcome, text, 1)
    assert (reply.failure.failure_class, reply.failure.kind) == ("A", "bad_reply")


@pytest.mark.parametrize("said", ["<think>\nA draft.\n</think>\n\ncode", "A draft.\n</think>\ncode"])
def test_reasoning_inside_the_text_is_dropped(server, said):
    assert ask(server, "openai", said).text == "code"


def test_a_refusal_keeps_its_reason(server):
    reply = ask(server, "openai", Raw(openai_event({"refusal": "I cannot help."}) + openai_event({}, "stop")))
    assert (reply.outcome, reply.problem.endswith("I cannot help.")) == ("refused", True)


@both
@pytest.mark.parametrize(
    ("step", "words"),
    [
        (Fail(401), "OPWRIGHT_LLM_KEY"),
        (Fail(404), "OPWRIGHT_LLM_MODEL"),
        (Fail(402), "quota is spent"),
        (Fail(429, error={"type": "insufficient_quota"}), "quota is spent"),
        (Fail(429, error={"details": {"error_code": "enforced_spend_limit_reached"}}), "quota is spent"),
        (Fail(400, "max_tokens: 16000 > 8192"), "OPWRIGHT_LLM_REPLY_TOKENS"),
        (Fail(429, headers={"retry-after": "86400"}), "a wait of 86400 s"),
        (Say("", error={"code": 404, "message": "No such model"}), "OPWRIGHT_LLM_MODEL"),
        (Fail(500, headers={"x-should-retry": "false"}), "failing"),
    ],
)
def test_trouble_that_waiting_cannot_mend_stops_at_once(server, provider, step, words):
    reply = ask(server, provider, step)
    assert (reply.failure.failure_class, reply.failure.kind) == ("B", "endpoint")
    assert reply.usage.calls == isinstance(step, Say)
    assert words in reply.problem
    assert len(server.requests) == 1


@both
def test_it_waits_as_long_as_it_is_told_or_else_backs_off(server, provider):
    told = [{"retry-after": "17"}, {"retry-after-ms": "250"}, {"retry-after": formatdate(time() + 100, usegmt=True)}]
    steps = [*(Fail(429, headers=headers) for headers in told), Fail(529, headers={}), Fail(503, headers={}), "done"]
    waits = Waits()
    assert ask(server, provider, *steps, cancel=waits).usage == Usage(1, 100, 20)
    assert waits.seconds == [17, 0.25, pytest.approx(85, abs=15), pytest.approx(7, abs=1), pytest.approx(14, abs=2)]


@both
def test_a_server_that_keeps_failing_is_given_up(server, provider):
    reply = ask(server, provider, *[Fail(529, "Overloaded")] * 9)
    assert (reply.failure.failure_class, len(server.requests)) == ("B", 7)
    assert "HTTP 529 Overloaded" in reply.problem


@both
@pytest.mark.parametrize(
    "broken",
    [
        Say("half of it", error={"type": "overloaded_error", "message": "Overloaded"}),
        Say("half of it", stop=None),
        Raw("event: message_start\ndata: {not json\n\n"),
        Raw('event: message_delta\ndata: {"choices": 3, "delta": 3}\n\n'),
        Raw("<html>Sign in</html>", "text/html"),
        Raw("[]", "application/json"),
        Raw('{"error": {"message": "upstream failed"}}', "application/json"),
    ],
)
def test_a_broken_answer_is_thrown_away_and_paid_for(server, provider, broken):
    reply = ask(server, provider, broken, "whole")
    assert (reply.text, reply.usage.calls, reply.usage.estimated) == ("whole", 2, True)
    assert reply.usage.input_tokens > 100


@both
def test_a_server_that_does_not_stream_is_understood(server, provider):
    whole = {
        "openai": {"choices": [{"message": {"content": "code"}, "finish_reason": "length"}]},
        "anthropic": {"content": [{"type": "text", "text": "code"}], "stop_reason": "max_tokens"},
    }[provider] | {"usage": {"prompt_tokens": 9, "completion_tokens": 2, "input_tokens": 9, "output_tokens": 2}}
    reply = ask(server, provider, Raw(json.dumps(whole), "application/json"))
    assert (reply.outcome, reply.text, reply.usage) == ("cut_off", "code", Usage(1, 9, 2))


def test_options_that_a_server_rejects_are_replaced_and_remembered(server):
    old_name = "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens'."
    server.add(Fail(400, old_name), Fail(422, "Extra input: stream_options"), "one", "two")
    asked = server.endpoint()
    assert [asked.ask("", [Message("user", "Go")], Usage()).text for _ in range(2)] == ["one", "two"]
    assert server.requests[-1].body.keys() == {"model", "messages", "stream", "max_completion_tokens"}


@both
def test_silence_is_a_time_out_and_is_tried_once_more(server, provider):
    server.add(Hang(), Hang(anthropic_event("ping")), "never asked for")
    settings = replace(server.endpoint(provider).settings, timeout=0.2)
    reply = Endpoint(settings).ask("", [Message("user", "Go")], Usage(), Waits())
    assert (reply.failure.failure_class, reply.usage.calls, reply.usage.estimated) == ("B", 2, True)
    assert "OPWRIGHT_LLM_TIMEOUT" in reply.problem


@both
def test_a_call_and_a_wait_can_be_cancelled(server, provider):
    cancel = threading.Event()
    reply = ask(server, provider, lambda request: cancel.set() or Hang(), cancel=cancel)
    assert (reply.outcome, reply.failure, reply.usage.estimated) == ("cancelled", None, True)
    cancel.clear()
    server.add(Fail(429, headers={"retry-after": "290"}))
    waiting = server.endpoint(provider).ask("", [Message("user", "Go")], Usage(), cancel, lambda line: cancel.set())
    assert (waiting.outcome, len(server.requests)) == ("cancelled", 2)


def test_the_runs_tokens_are_checked_before_a_call_and_bound_its_reply(server):
    assert ask(server, "openai", spent=Usage(3, 9000, 500), run_tokens=10_000).outcome == "out_of_tokens"
    assert ask(server, "openai", text="x" * 30_000, context_tokens=8192).outcome == "too_long"
    assert not server.requests
    ask(server, "openai", "short", spent=Usage(3, 7000, 500), run_tokens=10_000)
    assert 2400 < server.requests[0].body["max_tokens"] < 2500


def test_retries_count_against_the_runs_tokens(server):
    reply = ask(server, "openai", Say("x" * 3000, stop=None), "never asked for", run_tokens=2000)
    assert (reply.outcome, reply.usage.output_tokens, len(server.requests)) == ("out_of_tokens", 1000, 1)


def test_a_server_that_ignores_the_limit_is_hung_up_on(server):
    reply = ask(server, "openai", Hang(openai_event({"content": "again " * 100}) * 9), reply_tokens=100)
    assert (reply.outcome, reply.usage.output_tokens) == ("cut_off", 400)


@both
def test_a_check_makes_one_small_call(server, provider):
    server.add(Say("", stop="length"), Fail(503))
    assert server.endpoint(provider).check() is None
    assert "HTTP 503" in server.endpoint(provider).check()
    assert [request.body["max_tokens"] for request in server.requests] == [16, 16]


def test_a_server_that_has_stopped_is_the_endpoints_trouble():
    with Scripted() as server:
        pass
    reply = ask(server, "openai")
    assert (reply.failure.failure_class, reply.usage) == ("B", Usage())
    assert "could not be reached" in reply.problem
