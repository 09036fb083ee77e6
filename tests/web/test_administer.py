from django.contrib import admin

from knowledge_base import usage
from webapp.accounts.models import Token


def test_the_admin_is_behind_the_usual_sign_in(client, signed_in):
    assert client.get("/admin/runs/run/", follow=True).redirect_chain[-1][0] == "/sign-in/?next=/admin/runs/run/"
    refusal = signed_in.get("/admin/", follow=True)
    assert refusal.status_code == 403
    assert "needs the admin role" in refusal.text


def test_djangos_staff_flag_opens_nothing(signed_in, user):
    user.is_staff = True
    user.save()
    assert signed_in.get("/admin/").status_code == 403


def test_an_admin_revokes_anybodys_token_without_seeing_it(home, admin_client, client, user):
    secret = Token.issue(user)
    token, bearer = Token.objects.get(), {"Authorization": f"Bearer {secret}"}
    assert client.get("/api/v1/runs/", headers=bearer).status_code == 200
    for address in ("", f"{token.pk}/change/", f"{token.pk}/history/"):
        page = admin_client.get(f"/admin/accounts/token/{address}").text
        assert str(token) in page
        assert secret not in page
        assert token.digest not in page
    admin_client.post("/admin/accounts/token/", {"action": "revoke", "_selected_action": token.pk})
    assert client.get("/api/v1/runs/", headers=bearer).status_code == 401


def test_records_can_be_read_but_not_changed(make_run, admin_client):
    run = make_run()
    usage.feedback("a", False, "The fix did not apply", "agent")
    assert "The fix did not apply" in admin_client.get("/admin/knowledge_base/feedback/").text
    for model in admin.site._registry:
        address = f"/admin/{model._meta.app_label}/{model._meta.model_name}/"
        assert admin_client.get(address, {"q": "a"}).status_code == 200
    assert run.name in admin_client.get(f"/admin/runs/run/{run.pk}/change/").text
    for action in ("change", "delete"):
        assert admin_client.post(f"/admin/runs/run/{run.pk}/{action}/", {"post": "yes"}).status_code == 403
