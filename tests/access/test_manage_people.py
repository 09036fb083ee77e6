import re

import pytest
from django.contrib.auth.models import User
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from knowledge_base.access import Role, role_of
from tests.web.server import Opwright
from webapp.accounts import users
from webapp.accounts.models import Token

pytestmark = pytest.mark.usefixtures("home")


def role(name):
    return role_of(User.objects.get(username=name))


def password_in(response):
    return re.search(r'id="new-password"[^>]* value="(\w+)"', response.text)[1]


def test_a_user_with_no_role_reads():
    assert role_of(User.objects.create_user("plain")) == Role.READER


def test_a_new_person_signs_in_and_changes_the_password(admin_client):
    first = password_in(admin_client.post("/people/", {"name": "李雷", "role": "curator"}))
    here, elsewhere = Client(), Client()
    for browser in (here, elsewhere):
        browser.post("/sign-in/", {"username": "李雷", "password": first})
        assert browser.get("/curation/").status_code == 200
    form = {"old_password": "wrong", "new_password1": "tiles and tails", "new_password2": "tiles and tails"}
    assert "entered incorrectly" in here.post("/account/password/", form).text
    assert here.post("/account/password/", form | {"old_password": first}).status_code == 302
    assert [browser.get("/runs/").status_code for browser in (here, elsewhere)] == [200, 302]
    assert User.objects.get(username="李雷").check_password("tiles and tails")


@pytest.mark.parametrize("name", ["two words", "ADMIN", "admin", "", "a\0"])
def test_a_bad_or_taken_name_is_refused(admin_client, name):
    assert admin_client.post("/people/", {"name": name, "role": "reader"}).status_code == 400
    assert User.objects.count() == 1


def test_a_new_role_holds_at_once(admin_client, signed_in, user):
    for name, statuses in {"admin": [200, 200, 200], "curator": [200, 200, 403], "reader": [403, 403, 403]}.items():
        admin_client.post(f"/people/{user.pk}/", {"action": "role", "role": name})
        pages = ("/runs/new/", "/curation/", "/admin/")
        assert [signed_in.get(page).status_code for page in pages] == statuses
        links = signed_in.get("/account/tokens/").text
        assert [f'href="{page}"' in links for page in pages] == [status == 200 for status in statuses]


def test_deactivating_ends_sessions_and_tokens(admin_client, signed_in, api, user):
    admin_client.post(f"/people/{user.pk}/", {"action": "deactivate"})
    assert (signed_in.get("/runs/").status_code, api.get("/api/v1/runs/").status_code) == (302, 401)
    admin_client.post(f"/people/{user.pk}/", {"action": "activate"})
    assert (role("engineer"), api.get("/api/v1/runs/").status_code) == (Role.ENGINEER, 401)


@pytest.mark.parametrize("form", [{"action": "role", "role": "curator"}, {"action": "deactivate"}])
def test_the_last_admin_who_can_sign_in_stays(admin_client, admin_user, form):
    other = users.create_user("other", Role.ADMIN)
    assert "last admin" in admin_client.post(f"/people/{admin_user.pk}/", form, follow=True).text
    assert role("admin") == Role.ADMIN
    admin_client.post(f"/people/{other.pk}/", {"action": "password"})
    admin_client.post(f"/people/{admin_user.pk}/", form)
    assert role("admin") < Role.ADMIN


@pytest.mark.parametrize("address", ["/people/", "/account/tokens/", "/admin/accounts/token/"])
def test_a_longer_list_takes_no_more_queries(admin_client, admin_user, address):
    counts = []
    for batch in range(2):
        for number in range(5):
            Token.issue(users.create_user(f"user{batch}{number}", Role.CURATOR))
            Token.issue(admin_user)
        with CaptureQueriesContext(connection) as queries:
            assert admin_client.get(address).status_code == 200
        counts.append(len(queries))
    assert counts[0] == counts[1]


def test_the_commands(tmp_path):
    opwright = Opwright(tmp_path)
    assert re.fullmatch(r"\w{20}\n", opwright("user", "create", "ann", "--role", "admin").stdout)
    refusal = opwright("user", "deactivate", "ann")
    assert (refusal.returncode, "last admin" in refusal.stderr) == (2, True)
    refusal = opwright("token", "create", "bob", "--scope", "curator")
    assert (refusal.returncode, refusal.stdout, "which is engineer" in refusal.stderr) == (2, "", True)
    assert opwright("user", "role", "bob", "reader").returncode == 2  # the refusal made no user
    opwright("token", "create", "bob", "--name", "build host", "--days", "7")
    assert re.search(r"1 +bob +engineer +\d{4}-.* never +build host", opwright("token", "list").stdout)
    opwright("token", "revoke", "1")
    assert "revoked" in opwright("token", "list", "bob").stdout
    opwright("user", "role", "bob", "curator")
    assert re.search(r"ann +admin +yes.*\nbob +curator +yes", opwright("user", "list").stdout)
