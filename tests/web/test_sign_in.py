import re

import pytest
from django.contrib.auth.models import User
from django.utils.functional import SimpleLazyObject

from webapp import errors


def test_signing_in_leads_to_the_page_that_was_asked_for(client, user):
    user.set_password("a long passphrase")
    user.save()
    form = {"username": "engineer", "password": "wrong", "next": "/runs/new/"}
    assert "correct username and password" in client.post("/sign-in/", form).text
    assert client.post("/sign-in/", form | {"password": "a long passphrase"}).headers["Location"] == "/runs/new/"


def test_signing_out_ends_the_session(signed_in):
    signed_in.post("/sign-out/")
    assert signed_in.get("/runs/").status_code == 302


def test_a_live_page_is_told_that_its_session_has_ended(client, make_run):
    response = client.get(f"/runs/{make_run().pk}/progress/", headers={"HX-Request": "true"})
    assert response.status_code == 403
    assert "signed out" in response.json()["detail"]


@pytest.mark.parametrize("address", ["/runs/", "/runs/new/", "/cards/", "/nowhere"])
def test_pages_load_nothing_from_other_hosts(signed_in, address):
    response = signed_in.get(address)
    assert response.headers["Content-Security-Policy"].startswith("default-src 'self';")
    assert not re.search(r'(src|href)="(https?:)?//', response.text)


def test_an_unlisted_host_name_is_refused_with_the_fix(client, home):
    response = client.get("/sign-in/", headers={"Host": "other.example"})
    assert response.status_code == 400
    assert "OPWRIGHT_ALLOWED_HOSTS" in response.text


def test_the_page_for_a_failure_needs_no_database(rf, user, django_assert_num_queries):
    request = rf.get("/runs/")
    request.user = SimpleLazyObject(User.objects.get)
    with django_assert_num_queries(0):
        assert "failed to answer" in errors.server_error(request).text
