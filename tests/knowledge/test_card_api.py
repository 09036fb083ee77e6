import io
import json
import zipfile

import jsonschema
import pytest
from django.core.management import CommandError, call_command

from knowledge_base.curation.insights import missed_queries, use_of
from tests.web.server import upload

API = "/api/v1/knowledge"
LOG = "[INFO] start\r\n[ERROR] quartz lattice fault 731905\r\n[INFO] end\r\n"


@pytest.fixture
def command(live, capsys):
    def command(*arguments):
        call_command("knowledge", *arguments)
        return capsys.readouterr().out

    return command


@pytest.fixture
def quartz(live, save):
    body = "## Symptom\n\nquartz lattice fault 731905, as in [matmul](/guides/matmul.md)\n\n## Fix\n\nAnneal it."
    return save(live, "a/quartz", body, title="Quartz lattice fault", platforms="[a2]", unknown_key="kept")


def test_every_endpoint_needs_a_token(home, client):
    for address in ("search", "preflight", "cards/a", "neighbors/a", "grep", "discover", "feedback", "skills"):
        assert client.get(f"{API}/{address}/").status_code == 401


def test_each_verb_answers_the_same_over_rest_and_on_the_command_line_and_as_documented(api, command, quartz):
    paths = api.get("/api/v1/schema/").json()["paths"]
    for path, parameters, arguments, expected in [
        ("search/", {"q": "quartz", "platform": "910B3"}, ["search", "quartz", "--platform", "910B3"], "a/quartz"),
        ("preflight/", {"task": LOG, "budget": 600}, ["preflight", LOG, "--budget", "600"], "Anneal it."),
        ("cards/{card_id}/", {"section": "fix"}, ["get", "a/quartz.md", "--section", "fix"], "Anneal it."),
        ("neighbors/{card_id}/", {"k": 2}, ["neighbors", "a/quartz", "-k", "2"], "guides/matmul"),
        ("grep/", {"pattern": r"fault \d{6}"}, ["grep", r"fault \d{6}"], "731905"),
        ("discover/", {"scope": "a"}, ["discover", "--scope", "a"], "Runbook"),
    ]:
        response = api.get(f"{API}/{path.format(card_id='a/quartz')}", parameters)
        assert response.text + "\n" == command(*arguments, "--json")
        assert expected in response.text and expected in command(*arguments)
        operation = paths[f"{API}/{path}"]["get"]
        assert set(parameters) <= {parameter["name"] for parameter in operation["parameters"]}
        jsonschema.validate(response.json(), operation["responses"]["200"]["content"]["application/json"]["schema"])
    for path in ("preflight/", "feedback/"):
        assert paths[f"{API}/{path}"]["post"]["requestBody"]["content"]["application/json"]["schema"]["required"]


def test_a_bad_parameter_is_named(api):
    bad = [("k", "0"), ("k", "ten"), ("status", "new"), ("q", "x" * 10_001), ("platform", "951"), ("tags", "a")]
    for name, value in [*bad, ("cann_version", "latest"), ("tag", ["a", "b"])]:
        response = api.get(f"{API}/search/", {name: value})
        assert response.status_code == 400 and f"`{name}`" in response.json()["detail"]
    for body in ("[1]", "{", "{}", '{"task": " "}', '{"task": "\\ud800"}', '{"task": 1}'):
        assert api.post(f"{API}/preflight/", body, "application/json").status_code == 400


def test_a_log_can_come_as_json_text_an_upload_a_file_or_standard_input(api, command, quartz, tmp_path, monkeypatch):
    saved, address = LOG.encode("utf-8-sig"), f"{API}/preflight/"
    (path := tmp_path / "build.log").write_bytes(saved)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(saved)))
    answer = api.post(address, {"task": LOG}, "application/json").json()
    assert [(card["id"], card["fix"]) for card in answer["cards"]] == [("a/quartz", "Anneal it.")]
    assert api.post(address, saved, "text/plain").json() == answer
    assert api.post(address, {"task": upload("build.log", saved)}).json() == answer
    for arguments in (["--file", str(path)], [str(path)], []):
        assert json.loads(command("preflight", *arguments, "--json")) == answer
    assert "not UTF-8" in api.post(address, LOG.encode("utf-16"), "text/plain").json()["detail"]


def test_preflight_prints_no_more_than_its_budget(command):
    for budget in (512, 1500, 4096):
        for form in ([], ["--json"]):
            printed = command("preflight", "tile size for a row reduction", "--budget", str(budget), *form)
            assert "guides/" in printed and len(printed.encode()) <= budget


def test_get_returns_the_whole_file_or_says_why_not(api, live, save, command, quartz):
    assert api.get(f"{API}/cards/a/quartz/").json()["text"] == command("get", "a/quartz") == quartz.read_text()
    save(live, "bad", title="one: two")
    assert [api.get(f"{API}/cards/{name}/").status_code for name in ("bad", "missing", "../x")] == [422, 404, 404]
    with pytest.raises(CommandError, match="no card 'missing'") as raised:
        command("get", "missing")
    assert raised.value.returncode == 2


def test_use_feedback_and_misses_are_recorded(api, command, quartz):
    api.get(f"{API}/preflight/", {"task": LOG})
    command("get", "a/quartz")
    assert api.post(f"{API}/feedback/", {"id": "a/quartz.md", "helped": True}, "application/json").status_code == 200
    assert api.post(f"{API}/feedback/", {"id": "missing", "helped": True}, "application/json").status_code == 404
    command("feedback", "a/quartz", "--did-not-help", "--note", "Too cold.")
    assert use_of("a/quartz") == (2, 1, 1)
    api.get(f"{API}/search/", {"q": "sourdough"})
    command("preflight", "marmalade")
    assert {missed.text for missed in missed_queries()} == {"sourdough", "marmalade"}


def test_reindex_names_what_it_left_out(live, save, command):
    save(live, "bad", title="one: two")
    assert "Left out bad.md: broken YAML" in command("reindex")


def test_connect_copies_the_skills_that_the_server_offers_and_replaces_no_other(api, command, tmp_path):
    command("connect", "claude", "--skills", str(tmp_path / "skills"))
    archive = zipfile.ZipFile(io.BytesIO(api.get(f"{API}/skills/").content))
    assert "ops-knowledge-ingest/SKILL.md" in archive.namelist()
    assert all((tmp_path / "skills" / name).read_bytes() == archive.read(name) for name in archive.namelist())
    (theirs := tmp_path / "skills/knowledge-query/SKILL.md").write_text("Theirs.")
    with pytest.raises(CommandError, match="another skill"):
        command("connect", "claude", "--skills", str(tmp_path / "skills"))
    assert theirs.read_text() == "Theirs."


def test_get_gives_the_front_matter_as_fields(api, live, save):
    save(live, "a", tags="tail, 507035", platforms="[a2]", cann_versions="8.10", sources="[https://example.com/]")
    card = api.get(f"{API}/cards/a/").json()
    assert (card["tags"], card["platforms"], card["cann_versions"]) == (["tail", "507035"], ["a2"], ["8.10"])
    assert [source["resource"] for source in card["sources"]] == ["https://example.com/"]


def test_connect_points_at_the_server_that_the_shell_names(command, monkeypatch):
    monkeypatch.setenv("OPWRIGHT_URL", "http://127.0.0.1:8123")
    assert "http://127.0.0.1:8123/mcp" in command("connect", "claude")
