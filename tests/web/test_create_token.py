import re

from django.test import Client

from webapp.accounts.models import Token


def test_the_command_prints_the_token_alone_and_stores_only_a_digest(opwright):
    token = opwright("token", "create", "ann").stdout
    assert re.fullmatch(r"opw_[\w-]{43}\n", token)
    stored = b"".join(path.read_bytes() for path in opwright.home.glob("opwright.sqlite3*"))
    assert b"ann" in stored
    assert token.strip().encode() not in stored


def test_a_bad_user_name_is_explained(opwright):
    done = opwright("token", "create", "two words")
    assert (done.returncode, done.stdout) == (2, "")
    assert "valid username" in done.stderr


def test_a_wrong_token_and_an_inactive_users_token_are_refused(api, user):
    assert api.get("/api/v1/runs/").status_code == 200
    digest = Token.objects.get().digest
    response = Client().get("/api/v1/runs/", headers={"Authorization": f"Bearer {digest}"})
    assert (response.status_code, response.headers["WWW-Authenticate"]) == (401, "Bearer")
    assert "opwright token create" in response.json()["detail"]
    user.is_active = False
    user.save()
    assert api.get("/api/v1/runs/").status_code == 401
