import multiprocessing
import time
from types import SimpleNamespace

import pytest
from django.test import Client, RequestFactory

from webapp.accounts import counters, users
from webapp.proxy import client_address


@pytest.fixture
def password(user):
    return users.reset_password(user)


@pytest.fixture
def later(monkeypatch):
    return lambda seconds: monkeypatch.setattr(counters, "time", SimpleNamespace(time=lambda: time.time() + seconds))


def sign_in(password, place=1, name="engineer", browser=None):
    form = {"username": name, "password": password}
    return (browser or Client()).post("/sign-in/", form, REMOTE_ADDR=f"192.0.2.{place}")


def test_guessing_from_one_place_stops_for_a_while_and_only_there(password, later):
    spellings = ["engineer", " engineer", "engineer ", "ｅngineer", "engineer"]
    assert [sign_in("wrong", name=name).status_code for name in spellings] == [200] * 5
    right, wrong = sign_in(password), sign_in("wrong")
    for refusal in (right, wrong):
        assert (refusal.status_code, "Try again in 15 minutes" in refusal.text) == (429, True)
        assert 840 < int(refusal.headers["Retry-After"]) <= 900
        assert "correct username" not in refusal.text
    for _ in range(30):
        sign_in("wrong")  # Refused tries use up nothing more.
    assert sign_in(password, place=2).status_code == 302
    later(901)
    assert sign_in(password).status_code == 302


def test_one_address_cannot_try_every_account(password):
    assert [sign_in("wrong", name=f"user{number}").status_code for number in range(31)] == [200] * 30 + [429]


def test_strangers_cannot_lock_out_a_known_browser_and_a_new_password_unlocks(password, user):
    known = Client()
    sign_in(password, browser=known)
    known.post("/sign-out/")
    assert [sign_in("wrong", place).status_code for place in range(1, 32)] == [200] * 30 + [429]
    assert sign_in(password, place=99).status_code == 429
    assert sign_in(password, browser=known).status_code == 302
    assert sign_in(users.reset_password(user), place=99).status_code == 302


def test_right_passwords_are_not_counted(password):
    assert {sign_in(password).status_code for _ in range(7)} == {302}


def test_a_session_cannot_be_used_to_guess_the_password(signed_in):
    form = {"old_password": "wrong", "new_password1": "tiles and tails", "new_password2": "tiles and tails"}
    assert [signed_in.post("/account/password/", form).status_code for _ in range(6)] == [200] * 5 + [429]


def test_the_request_rate_holds_for_pages_rest_and_mcp(signed_in, api, client, settings, later):
    settings.REQUESTS_PER_MINUTE = 3
    ping = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
    assert [api.get("/api/v1/runs/").status_code for _ in range(3)] == [200] * 3
    assert [signed_in.get("/account/tokens/").status_code for _ in range(3)] == [200] * 3
    assert [client.get("/api/v1/runs/").status_code for _ in range(3)] == [401] * 3
    refusals = [api.get("/api/v1/runs/"), api.post("/mcp", ping, "application/json"), signed_in.get("/runs/")]
    for refusal in [*refusals, client.get("/sign-in/")]:
        assert (refusal.status_code, "Too many requests" in refusal.text) == (429, True)
        assert 0 < int(refusal.headers["Retry-After"]) <= 60
    assert client.get("/healthz").status_code == 200
    later(61)
    assert api.post("/mcp", ping, "application/json").status_code == 200


def test_processes_share_one_exact_count(home):
    fork = multiprocessing.get_context("fork")
    granted = fork.SimpleQueue()

    def ask():
        granted.put(sum(not counters.take(counters.Limit("shared", 250, 600)) for _ in range(100)))

    processes = [fork.Process(target=ask) for _ in range(4)]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
        assert process.exitcode == 0
    assert sum(granted.get() for _ in processes) == 250


@pytest.mark.parametrize("address", ["/sign-in/", "/runs/new/", "/api/v1/runs/", "/mcp"])
def test_a_large_or_chunked_body_is_refused_unread(signed_in, address):
    for status, header in {413: {"CONTENT_LENGTH": str(17 << 20)}, 411: {"HTTP_TRANSFER_ENCODING": "chunked"}}.items():
        response = signed_in.post(address, {"a": "b"}, **header)
        assert (response.status_code, response.wsgi_request._read_started) == (status, False)


@pytest.mark.parametrize(
    ("proxies", "forwarded", "client"),
    [
        (0, "192.0.2.1", "127.0.0.1"),
        (1, "192.0.2.66, 192.0.2.1", "192.0.2.1"),
        (2, "192.0.2.66, 192.0.2.1,192.0.2.2", "192.0.2.1"),
        (1, "", "127.0.0.1"),
        (1, "unknown", "127.0.0.1"),
        (1, "::ffff:192.0.2.1", "192.0.2.1"),
        (1, "2001:db8::1:2", "2001:db8::/64"),
    ],
)
def test_forwarded_addresses_count_only_from_declared_proxies(settings, proxies, forwarded, client):
    settings.PROXIES = proxies
    assert client_address(RequestFactory().get("/", headers={"X-Forwarded-For": forwarded})) == client
