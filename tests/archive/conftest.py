import pytest
from django.test import Client

from tests.archive.folders import THREE, hand_in
from tests.web.conftest import make_run, opwright, page, server  # noqa: F401


@pytest.fixture
def curator(home):
    """A curator's client, with both a session and a token."""
    from knowledge_base.access import Role
    from webapp.accounts.models import Token
    from webapp.accounts.users import create_user

    user = create_user("curator", Role.CURATOR)
    client = Client(headers={"Authorization": f"Bearer {Token.issue(user)}"})
    client.force_login(user)
    return client


@pytest.fixture
def three(curator):
    return hand_in(curator, THREE)
