import pytest

from tests.postgres import free_port
from tests.web.server import Opwright
from webapp import database
from webapp.commands import CommandError


def test_a_url_is_read_as_postgres_reads_it(monkeypatch):
    monkeypatch.setenv(database.VARIABLE, " postgresql://team:p%40ss%2F@db:6543/ops?sslmode=require\n")
    found = database.django_settings(None)
    assert [found[key] for key in ("USER", "PASSWORD", "HOST", "PORT", "NAME")] == [
        "team",
        "p@ss/",
        "db",
        "6543",
        "ops",
    ]
    assert found["OPTIONS"]["sslmode"] == "require"


@pytest.mark.parametrize("url", ["mysql://a:secret@db/ops", "postgres://a:secret@db", "postgres://a:secret%@db/ops"])
def test_a_bad_url_is_refused_without_its_password(monkeypatch, url):
    monkeypatch.setenv(database.VARIABLE, url)
    with pytest.raises(CommandError, match="must have the form") as refusal:
        database.django_settings(None)
    assert "secret" not in str(refusal.value)


def test_a_database_that_is_down_is_named(tmp_path):
    done = Opwright(tmp_path, database=f"postgres://a@127.0.0.1:{free_port()}/ops")("token", "create", "someone")
    assert (done.returncode, "Traceback" in done.stderr) == (3, False)
    assert "The database cannot be reached" in done.stderr
