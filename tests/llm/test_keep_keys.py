"""An endpoint exists only where the operator configured one, and its key goes nowhere else."""

import logging
import os

import pytest

from generator.authors.endpoints import Endpoint, Message, Settings, SettingsError
from generator.contract import Usage
from tests.llm.scripted import KEY, Fail, Raw, Say, Scripted, openai_event

both = pytest.mark.parametrize("provider", ["openai", "anthropic"])
AMBIENT = {
    **dict.fromkeys(("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"), "ambient-openai"),
    **dict.fromkeys(("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"), "ambient-anthropic"),
    **dict.fromkeys(("OPENAI_CUSTOM_HEADERS", "ANTHROPIC_CUSTOM_HEADERS"), "Authorization: ambient\nX-Key: ambient"),
}
GO = [Message("user", "Go")]


def read(**given):
    return Settings.read({f"OPWRIGHT_LLM_{name.upper()}": value for name, value in given.items()})


def test_a_key_alone_configures_nothing():
    assert Settings.read(AMBIENT | {"OPWRIGHT_LLM_KEY": KEY, "OPWRIGHT_LLM_MODEL": " "}) is None


@both
def test_the_clients_own_variables_and_a_proxy_get_no_say(provider, monkeypatch):
    with Scripted("fine") as server, Scripted() as elsewhere:
        addresses = dict.fromkeys(("OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "http_proxy"), elsewhere.url)
        monkeypatch.setattr(os, "environ", AMBIENT | addresses | server.environment(provider, key=""))
        assert Endpoint.configured().ask("", GO, Usage()).text == "fine"
    assert "ambient" not in str(server.requests)
    assert "authorization" not in server.requests[0].headers
    assert not elsewhere.requests


@both
def test_a_redirect_is_not_followed(provider):
    with Scripted("followed") as elsewhere, Scripted() as server:
        server.add(lambda request: Raw("", status=307, headers={"location": elsewhere.url + request.path}))
        assert "redirects" in server.endpoint(provider).ask("", GO, Usage()).problem
    assert not elsewhere.requests


@both
def test_a_key_that_the_server_echoes_is_nowhere_to_be_seen(provider, caplog):
    caplog.set_level(logging.DEBUG, provider)
    echoes = [
        Fail(500, "x" * 375 + f" {KEY}", headers={"retry-after": "0", "x-seen": KEY}),
        Say("half", error={"type": "api_error", "message": f"Bearer {KEY[:20]}..."}),
        Fail(401, f"Incorrect API key provided: {KEY[:8]}********{KEY[-4:]}."),
        f"key = '{KEY}'",
        Say(f"key = '{KEY[:-3]}", stop="length"),
        Raw(openai_event({"refusal": KEY}, "stop")) if provider == "openai" else Fail(403, KEY),
        Raw(f"<p>Authorization: Bearer {KEY}</p>", "text/html", 400),
    ]
    lines = []
    with Scripted(*echoes) as server:
        endpoint = server.endpoint(provider)
        replies = [endpoint.ask("", GO, Usage(), log=lines.append) for _ in range(4)]
        seen = repr([replies, lines, endpoint.check(), endpoint, endpoint.name, caplog.text])
    assert (replies[1].text, len(lines), len(server.requests)) == ("key = '[key]'", 2, len(echoes))
    assert not any(part in seen for part in (KEY[:8], KEY[12:20], KEY[-4:]))


def test_a_dummy_key_is_left_in_code_and_hidden_in_errors():
    with Scripted("x = none_of(none)", Fail(401, "none is wrong")) as server:
        endpoint = server.endpoint(key="none")
        assert endpoint.ask("", GO, Usage()).text == "x = none_of(none)"
        assert "[key] is wrong" in endpoint.check()


@pytest.mark.parametrize(
    ("provider", "typed", "base"),
    [
        ("OpenAI", " http://127.0.0.1:8080/v1/chat/completions\r", "http://127.0.0.1:8080/v1"),
        ("anthropic", "http://127.0.0.1:8080/v1/", "http://127.0.0.1:8080"),
        ("anthropic", "", "https://api.anthropic.com"),
    ],
)
def test_settings_are_read_as_people_type_them(provider, typed, base):
    settings = read(provider=provider, url=typed, model="m", key=f"{KEY}\n", context_tokens="8192")
    assert (settings.url, settings.key, settings.reply_tokens) == (base, KEY, 2048)


@pytest.mark.parametrize(
    ("given", "named"),
    [
        ({"provider": ""}, "URL or"),
        ({"provider": KEY}, "PROVIDER"),
        ({"model": ""}, "MODEL"),
        ({"key": ""}, "KEY"),
        ({"key": f"Bearer {KEY}"}, "KEY"),
        ({"url": KEY}, "URL"),
        ({"url": f"http://me:{KEY}@127.0.0.1/v1"}, "URL"),
        ({"url": f"http://127.0.0.1/v1?key={KEY}"}, "URL"),
        ({"url": "http://127.0.0.1:port"}, "URL"),
        ({"timeout": KEY}, "TIMEOUT"),
        ({"run_tokens": "0"}, "RUN_TOKENS"),
        ({"reply_tokens": "9000", "context_tokens": "8192"}, "REPLY_TOKENS"),
        ({"base_url": "http://127.0.0.1/v1"}, "BASE_URL is not a setting"),
    ],
)
def test_a_bad_setting_is_named_and_never_quoted(given, named):
    with pytest.raises(SettingsError, match=f"OPWRIGHT_LLM_{named}") as caught:
        read(**{"provider": "openai", "model": "m", "key": KEY} | given)
    assert KEY not in str(caught.value)
