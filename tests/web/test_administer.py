import re

import pytest
from django.contrib import admin
from django.contrib.auth.models import Group, Permission
from django.test import Client

from knowledge_base import access, usage
from webapp.accounts.models import Token


@pytest.fixture
def administrator(home, django_user_model):
    client = Client()
    client.force_login(django_user_model.objects.create_superuser("administrator"))
    return client


def test_the_admin_is_behind_the_usual_sign_in(client, signed_in):
    assert client.get("/admin/auth/user/", follow=True).redirect_chain[-1][0] == "/sign-in/?next=/admin/auth/user/"
    refusal = signed_in.get("/admin/", follow=True)
    assert refusal.status_code == 403
    assert "Only administrators" in refusal.text


def test_a_user_is_made_a_curator(administrator, user, django_user_model):
    form = {"username": "engineer", "is_active": "on", "date_joined_0": "2027-01-01", "date_joined_1": "09:00"}
    administrator.post(f"/admin/auth/user/{user.pk}/change/", {**form, "groups": Group.objects.get(name="Curators").pk})
    assert access.is_curator(django_user_model.objects.get(pk=user.pk))


def test_a_token_is_shown_once_and_can_be_revoked(administrator, user):
    secret = re.search(r"opw_[\w-]+", administrator.post("/admin/accounts/token/add/", {"user": user.pk}).text)[0]
    agent, token = Client(headers={"Authorization": f"Bearer {secret}"}), Token.objects.get()
    assert agent.get("/api/v1/runs/").status_code == 200
    for address in ("", "accounts/token/", f"accounts/token/{token.pk}/change/", f"accounts/token/{token.pk}/history/"):
        page = administrator.get(f"/admin/{address}").text
        assert str(token) in page
        assert secret not in page
        assert token.digest not in page
    administrator.post("/admin/accounts/token/", {"action": "revoke", "_selected_action": token.pk})
    assert agent.get("/api/v1/runs/").status_code == 401


def test_staff_cannot_make_tokens_for_others(signed_in, user):
    user.is_staff = True
    user.save()
    user.user_permissions.set(Permission.objects.filter(codename__endswith="_token"))
    assert signed_in.post("/admin/accounts/token/add/", {"user": user.pk}).status_code == 403


def test_records_can_be_read_but_not_changed(administrator, make_run):
    run = make_run()
    usage.feedback("a", False, "The fix did not apply", "agent")
    assert "The fix did not apply" in administrator.get("/admin/knowledge_base/feedback/").text
    for model in admin.site._registry:
        address = f"/admin/{model._meta.app_label}/{model._meta.model_name}/"
        assert administrator.get(address, {"q": "a"}).status_code == 200
    assert run.name in administrator.get(f"/admin/runs/run/{run.pk}/change/").text
    for action in ("change", "delete"):
        assert administrator.post(f"/admin/runs/run/{run.pk}/{action}/", {"post": "yes"}).status_code == 403
