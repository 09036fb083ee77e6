import re
from datetime import timedelta

import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from knowledge_base.access import Role
from knowledge_base.library import live_library
from tests.web.server import upload
from webapp.accounts import users
from webapp.accounts.models import Token

CARD = "---\ntype: Guide\ntitle: Tails\ndescription: Copy a tail with padding.\nstatus: stable\n---\n\nPad it.\n"


def agent(secret):
    return Client(headers={"Authorization": f"Bearer {secret}"})


def hand_in(client, name="tails"):
    return client.post("/api/v1/knowledge/ingest/", {"name": f"{name}.md", "text": CARD}, "application/json")


@pytest.fixture(autouse=True)
def no_shipped_cards(monkeypatch):
    monkeypatch.setattr("knowledge_base.shipped.shipped_cards", dict)


def test_a_token_is_shown_once_and_revoked_on_the_page(signed_in):
    made = signed_in.post("/account/tokens/", {"name": "<b>laptop</b>", "scope": Role.READER, "days": 30})
    secret, token = re.search(r"opw_[\w-]+", made.text)[0], Token.objects.get()
    assert "no-store" in made.headers["Cache-Control"]
    assert round((token.expires - token.created) / timedelta(1)) == 30
    later = signed_in.get("/account/tokens/").text
    assert "&lt;b&gt;laptop" in later
    assert secret not in later + str(dict(signed_in.session))
    assert agent(secret).get("/api/v1/runs/").status_code == 200
    assert "this token's scope is reader" in hand_in(agent(secret)).json()["detail"]
    signed_in.post(f"/account/tokens/{token.pk}/revoke/")
    assert agent(secret).get("/api/v1/runs/").status_code == 401


@pytest.mark.parametrize(
    "change", [{"scope": Role.CURATOR}, {"scope": 0}, {"scope": ""}, {"days": 0}, {"days": 10**30}, {"name": "a\x1bb"}]
)
def test_a_bad_request_makes_no_token(signed_in, change):
    assert signed_in.post("/account/tokens/", {"name": "a", "scope": Role.READER} | change).status_code == 400
    assert not Token.objects.exists()


def test_nobody_sees_or_revokes_anothers_token(signed_in):
    Token.issue(users.create_user("other", Role.READER), "not yours")
    assert "not yours" not in signed_in.get("/account/tokens/").text
    assert signed_in.post(f"/account/tokens/{Token.objects.get().pk}/revoke/").status_code == 404
    assert Token.objects.get().is_valid


def test_a_scope_holds_inside_an_endpoint_and_follows_a_demotion(user):
    users.set_role(user, Role.CURATOR)
    narrow, wide = (agent(Token.issue(user, scope=scope)) for scope in (Role.ENGINEER, Role.CURATOR))
    hand_in(narrow, "narrow"), hand_in(wide, "wide")
    assert [live_library().get(name).status for name in ("narrow", "wide")] == ["draft", "stable"]
    users.set_role(user, Role.READER)
    assert "yours is reader" in hand_in(wide).json()["detail"]


def test_an_admins_narrow_token_cannot_launch_unconfined_code(admin_user, home, monkeypatch):
    def launch(scope):
        return agent(Token.issue(admin_user, scope=scope)).post("/api/v1/runs/", {"model": upload("a.py")}).status_code

    assert [launch(Role.ENGINEER), launch(Role.ADMIN)] == [201, 201]
    assert [run.trusted for run in admin_user.runs.order_by("id")] == [False, True]
    monkeypatch.setattr("generator.workflow.confinement_problem", lambda: "Landlock is not available.")
    assert [launch(Role.ENGINEER), launch(Role.ADMIN)] == [403, 201]


def test_a_token_decides_even_beside_a_session(signed_in, user):
    signed_in.defaults["HTTP_AUTHORIZATION"] = f"Bearer {Token.issue(user, scope=Role.READER)}"
    assert hand_in(signed_in).status_code == 403
    signed_in.defaults["HTTP_AUTHORIZATION"] = "Bearer wrong"
    assert hand_in(signed_in).status_code == 401


def test_a_session_needs_a_csrf_token_to_write_through_rest(user):
    browser = Client(enforce_csrf_checks=True)
    browser.force_login(user)
    assert "CSRF" in hand_in(browser).json()["detail"]


def test_a_token_expires(api):
    Token.objects.update(expires=timezone.now() + timedelta(minutes=1))
    assert api.get("/api/v1/runs/").status_code == 200
    Token.objects.update(expires=timezone.now())
    assert api.get("/api/v1/runs/").status_code == 401


def test_use_is_noted_without_a_write_for_each_request(api):
    def writes():
        with CaptureQueriesContext(connection) as queries:
            api.get("/api/v1/runs/")
        return sum(query["sql"].startswith("UPDATE") for query in queries)

    assert [writes(), writes()] == [1, 0]
    Token.objects.update(last_used=timezone.now() - timedelta(minutes=6))
    assert writes() == 1
