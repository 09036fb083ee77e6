"""Values that databases and codecs choke on, in each field of each call in expected.py. Schemathesis sends no lone
surrogate, and reaches neither the pages nor MCP."""

import json
import re
from urllib.parse import quote

import pytest
from django.test import Client

from knowledge_base.access import Role
from tests.access.expected import AREAS, PING, TOOLS, WORKER
from tests.access.things import Things
from webapp.accounts import users
from webapp.accounts.models import Token

pytestmark = pytest.mark.django_db(transaction=True)  # In a test's transaction, one failed query would spoil the rest.

IN_TEXT = ["a\0b", "9" * 30]
IN_JSON = ["a\0b", "a\ud800b", 10**30, {"a": []}]
FIELDS = ["q", "page", "name", "id"]  # what lists are commonly filtered by


@pytest.fixture
def admin(home, monkeypatch):
    monkeypatch.setattr("knowledge_base.shipped.shipped_cards", dict)
    return users.create_user("admin", Role.ADMIN)


@pytest.fixture
def things(make_run, admin):
    return Things(make_run, admin)


@pytest.fixture
def client(admin):
    return Client(raise_request_exception=False, headers={"Authorization": f"Bearer {Token.issue(admin)}"})


def addresses(address, things):
    """With each of its variable parts, and then the query, made awkward."""
    for value in map(quote, IN_TEXT):
        spoilt = [address[: part.start()] + value + address[part.end() :] for part in re.finditer(r"\{\w+\}", address)]
        queried = [f"{address}{'&' if '?' in address else '?'}{field}={value}" for field in FIELDS]
        yield from ("/" + each.replace("{", "{0.").format(things) for each in spoilt + queried)


def bodies(body, values):
    return [body | {field: value} for field in body for value in values]


def requests(route, call, things):
    address = call.address or route
    for awkward in addresses(address, things):
        if call.method == "GET" or "?" not in awkward:
            yield call.method, awkward, {}
    if call.method == "POST":
        address = "/" + address.replace("{", "{0.").format(things)
        for body in bodies(call.body(things), IN_JSON if call.is_json else IN_TEXT):
            yield "POST", address, {"data": body} | ({"content_type": "application/json"} if call.is_json else {})


@pytest.mark.parametrize("area", AREAS)
def test_no_route_fails(area, client, things, admin):
    calls = [(route, call) for route, calls in AREAS[area].items() for call in calls if call.least != WORKER]
    failed = []
    for route, call in calls:
        client.force_login(admin)
        for method, address, options in requests(route, call, things):
            if getattr(client, method.lower())(address, **options).status_code >= 500:
                failed.append((method, address, options))
    assert not failed, "\n".join(map(ascii, failed))


def test_no_tool_fails(client, things, caplog):
    for name, _, arguments, _ in TOOLS:
        for body in bodies(arguments(things), IN_JSON):
            message = json.dumps(PING | {"method": "tools/call", "params": {"name": name, "arguments": body}})
            assert client.post("/mcp", message, "application/json").status_code < 500, (name, body)
    assert not [record.getMessage() for record in caplog.records if record.exc_info]
