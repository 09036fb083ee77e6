"""Fixtures that every test may use. No test touches the developer's own data folder."""

import os
import shutil
import tempfile

import pytest

from webapp.home import set_up

SESSION_HOME = os.environ["OPWRIGHT_HOME"] = tempfile.mkdtemp(prefix="opwright-tests-")


def pytest_configure():
    set_up(database=False)


def pytest_unconfigure():
    shutil.rmtree(SESSION_HOME)


@pytest.fixture
def home(db, settings, tmp_path):
    """An empty database and an empty data folder, for this test alone."""
    settings.OPWRIGHT_HOME = tmp_path / "home"
    settings.OPWRIGHT_HOME.mkdir()
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
    return settings.OPWRIGHT_HOME


@pytest.fixture
def user(home):
    from webapp.accounts.users import get_or_create_user

    return get_or_create_user("engineer")


@pytest.fixture
def signed_in(user):
    """A client with a browser session."""
    from django.test import Client

    client = Client()
    client.force_login(user)
    return client


@pytest.fixture
def api(user):
    """A client with a bearer token."""
    from django.test import Client

    from webapp.accounts.models import Token

    return Client(headers={"Authorization": f"Bearer {Token.issue(user)}"})
