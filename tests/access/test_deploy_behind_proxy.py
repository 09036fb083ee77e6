import runpy

import pytest

from tests.web.server import Opwright
from webapp import environment
from webapp.accounts import users

PUBLIC = "https://opwright.example.org:8443"
PROXIED = {"Host": "opwright.example.org", "X-Forwarded-Proto": "https", "X-Forwarded-For": "192.0.2.1"}


@pytest.fixture
def read_settings(monkeypatch):
    monkeypatch.setattr(environment, "problems", [])

    def read(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(f"OPWRIGHT_{name}", value)
        return runpy.run_path(environment.__file__.replace("environment.py", "settings.py"))

    return read


@pytest.fixture
def behind_proxy(home, settings, read_settings):
    plain, proxied = read_settings(), read_settings(PUBLIC_URL=PUBLIC)
    for name, value in proxied.items():
        if name.isupper() and plain.get(name) != value:
            setattr(settings, name, value)


def test_one_setting_makes_the_deployment_checks_clean(tmp_path):
    opwright = Opwright(tmp_path)
    assert "set OPWRIGHT_PUBLIC_URL" in opwright("check", "--deploy").stderr
    opwright.options["env"]["OPWRIGHT_PUBLIC_URL"] = PUBLIC
    assert opwright("check", "--deploy").stdout == "System check identified no issues (0 silenced).\n"


def test_a_bad_setting_fails_the_check_and_stops_the_server_and_a_worker(tmp_path):
    opwright = Opwright(tmp_path)
    opwright.options["env"]["OPWRIGHT_PUBLIC_URL"] = "opwright.example.org"
    for done in (opwright("check"), opwright("serve", "--port", "0"), opwright("worker")):
        assert done.returncode
        assert "OPWRIGHT_PUBLIC_URL is 'opwright.example.org'. Give the address" in done.stderr
        assert "Traceback" not in done.stderr


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("PUBLIC_URL", "https://example.org/opwright"),
        ("PUBLIC_URL", "https://example.org:port"),
        ("PUBLIC_URL", "https://"),
        ("WEB_URL", "example.org:8000"),
        ("WEB_URL", "http://example.org:port"),
        ("ALLOWED_HOSTS", "example.org:8000"),
        ("MAX_UPLOAD_MIB", "16M"),
        ("MAX_UPLOAD_MIB", "0"),
        ("REQUESTS_PER_MINUTE", "-1"),
        ("PROXIES", "yes"),
        ("TIME_ZONE", "Shanghai"),
        ("TIME_ZONE", "Asia"),
    ],
)
def test_each_bad_value_is_named_with_its_fix(read_settings, name, value):
    read_settings(**{name: value})
    (problem,) = environment.problems
    assert problem.startswith(f"OPWRIGHT_{name} is {value!r}. Give ")


def test_values_are_read_as_people_type_them(read_settings):
    read = read_settings(PUBLIC_URL=" HTTPS://Example.org:443/ ", ALLOWED_HOSTS="a.example, B.example,", PROXIES="")
    assert (read["CSRF_TRUSTED_ORIGINS"], read["PROXIES"]) == (["https://example.org"], 1)
    assert read["ALLOWED_HOSTS"][-3:] == ["a.example", "b.example", "example.org"]


def test_signing_in_through_the_proxy(behind_proxy, client, user):
    client.handler.enforce_csrf_checks = True
    token = client.get("/sign-in/", headers=PROXIED).cookies["opwright_csrf"].value
    form = {"username": "engineer", "password": users.reset_password(user), "csrfmiddlewaretoken": token}
    assert client.post("/sign-in/", form, headers=PROXIED | {"Origin": "https://other.example"}).status_code == 403
    done = client.post("/sign-in/", form, headers=PROXIED | {"Origin": PUBLIC})
    assert (done.status_code, "Strict-Transport-Security" in done.headers) == (302, True)
    assert all(cookie["secure"] for cookie in done.cookies.values())
    assert f"{PUBLIC}/mcp" in client.get("/knowledge/agents/", headers=PROXIED).text


def test_plain_http(behind_proxy, api):
    plain = PROXIED | {"X-Forwarded-Proto": "http"}
    assert api.get("/runs/?page=1", headers=plain).headers["Location"] == f"{PUBLIC}/runs/?page=1"
    assert PUBLIC in api.get("/api/v1/runs/", headers=plain).json()["detail"]
    assert "X-Forwarded-Proto" in api.get("/runs/", headers={"Host": "localhost", "X-Forwarded-For": "192.0.2.1"}).text
    assert api.get("/api/v1/runs/", headers={"Host": "127.0.0.1:8000"}).status_code == 200


def test_only_workers_and_probes_may_use_another_host_name(behind_proxy, api):
    statuses = {"/healthz": 200, "/api/v1/runs/": 400, "/sign-in/": 400, "/nowhere": 400}
    assert {path: api.get(path, headers={"Host": "web:8000"}).status_code for path in statuses} == statuses
