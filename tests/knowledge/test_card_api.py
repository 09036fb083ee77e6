import json

import pytest
from django.core.management import CommandError, call_command

API = "/api/v1/knowledge"


@pytest.fixture
def command(live, capsys):
    def command(*arguments):
        call_command("knowledge", *arguments)
        return capsys.readouterr().out

    return command


@pytest.mark.parametrize("address", ["search/", "cards/guides/matmul/"])
def test_endpoints_need_a_token(home, client, address):
    assert client.get(f"{API}/{address}").status_code == 401


def test_search_answers_the_same_over_rest_and_on_the_command_line(api, command):
    answer = api.get(f"{API}/search/", {"q": "vcvt saturates", "k": 1}).json()
    assert answer == json.loads(command("search", "vcvt", "saturates", "-k", "1", "--json"))
    assert answer["confident"] and answer["total"] > 1
    (hit,) = answer["results"]
    assert (hit["id"], hit["status"], hit["trust"]) == ("traps/vcvt_saturates", "stable", "unverified")


@pytest.mark.parametrize(("name", "value"), [("k", "0"), ("k", "ten"), ("status", "new"), ("q", "x" * 10_001)], ids=len)
def test_a_bad_parameter_is_named(api, name, value):
    response = api.get(f"{API}/search/", {name: value})
    assert response.status_code == 400
    assert f"`{name}`" in response.json()["detail"]


def test_get_returns_the_whole_file_or_says_why_not(api, live, save, command):
    path = save(live, "a/b", "Body.", unknown_key="kept")
    assert api.get(f"{API}/cards/a/b/").json()["text"] == command("get", "a/b.md") == path.read_text()
    save(live, "bad", title="one: two")
    assert [api.get(f"{API}/cards/{name}/").status_code for name in ("bad", "missing", "../x")] == [422, 404, 404]
    with pytest.raises(CommandError, match="no card 'missing'") as raised:
        command("get", "missing")
    assert raised.value.returncode == 2


def test_preflight_prints_the_guide_first(command):
    assert json.loads(command("preflight", "matmul", "--json"))["cards"][0]["id"] == "guides/matmul"


def test_reindex_names_what_it_left_out(live, save, command):
    save(live, "bad", title="one: two")
    assert "Left out bad.md: broken YAML" in command("reindex")


def test_the_openapi_document_describes_both_endpoints(api):
    paths = api.get("/api/v1/schema/").json()["paths"]
    search = paths[f"{API}/search/"]["get"]
    assert {"q", "k", "offset"} <= {parameter["name"] for parameter in search["parameters"]}
    assert "confident" in search["responses"]["200"]["content"]["application/json"]["schema"]["properties"]
    assert f"{API}/cards/{{card_id}}/" in paths
