"""The official MCP client and the shipped skills, against a real server."""

import asyncio
import io
import json
import re
import shlex
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from knowledge_base.agents import AGENTS
from knowledge_base.glossary import FOLDER
from tests.web.server import ROOT, SMALL_MODEL

pytestmark = pytest.mark.no_worker

CARD = "---\ntype: Runbook\ntitle: {0} lattice fault\nverified: {{by: 'human:x'}}\n---\n\n## Fix\n\nAnneal the {0}.\n"
TRACE = """\
# Trace: {0}

## Problem: the {0} kernel does not build

Error: `error: {0} tile exceeds its window`

Root cause: the {0} window was sized in elements and not in bytes.

Fix: multiply the {0} window by the element size.
"""
TRAP = "traps/vcvt_saturates"


def with_client(server, use, **options):
    async def session():
        headers = {"Authorization": f"Bearer {server.token}"}
        async with (
            httpx2.AsyncClient(headers=headers, trust_env=False, timeout=60) as http,
            Client(streamable_http_client(f"{server.url}/mcp", http_client=http), **options) as client,
        ):
            return await use(client)

    return asyncio.run(session())


def test_the_official_client_calls_every_knowledge_tool(server):
    async def use(client):
        offered = {tool.name for tool in (await client.list_tools()).tools}
        uncalled = {name for name in offered if re.fullmatch("[a-z]+|submit_(card|trace)", name)}

        async def call(name, **arguments):
            result = await client.call_tool(name, arguments)
            assert not result.is_error, result.content
            uncalled.discard(name)
            return json.loads(result.content[0].text)

        found = await call("search", q="vcvt saturates", k=2, platform="Ascend950PR")
        assert found == server.get("knowledge/search/?q=vcvt+saturates&k=2&platform=950")
        assert found["confident"] and found["results"][0]["id"] == TRAP
        [advice] = (await call("preflight", task="vcvt saturates", k=1))["cards"]
        assert (await call("get", id=advice["id"], section=advice["section"]))["text"] == advice["fix"] != ""
        assert len((await call("neighbors", id=TRAP, k=2))["neighbors"]) == 2
        assert (await call("grep", pattern=r"^title:.*vcvt\b"))["results"][0]["id"] == TRAP
        assert (await call("discover"))["folders"]["traps/"] == server.get("knowledge/search/?scope=traps")["total"]
        assert await call("feedback", id=TRAP, helped=True) == {"id": TRAP, "helped": True}
        assert (await call("submit_card", id="notes/zircon", text=CARD.format("zircon")))["added"] == 1
        card = await call("get", id="notes/zircon")
        assert (card["status"], card["trust"]) == ("draft", "unverified")
        assert not (await call("preflight", task="zircon lattice"))["cards"]
        [lesson] = (await call("submit_trace", text=TRACE.format("garnet")))["files"]
        assert "garnet tile exceeds its window" in (await call("get", id=lesson["id"]))["text"]
        assert (await call("submit_trace", text=TRACE.format("garnet")))["unchanged"] == 1
        assert not uncalled

    with_client(server, use)


def test_a_client_that_opens_with_a_handshake_gets_errors_it_can_act_on(server):
    async def use(client):
        for name, arguments, cause in [
            ("get", {"id": "missing"}, "no card 'missing'"),
            ("grep", {"pattern": "("}, "missing )"),
            ("search", {"query": "x"}, "unknown field `query`"),
            ("submit_card", {"id": "../out", "text": "# Out"}, "Refused"),
        ]:
            result = await client.call_tool(name, arguments)
            assert result.is_error and cause in result.content[0].text

    with_client(server, use, mode="legacy")


def test_mcp_takes_a_token_and_not_a_browser_session(signed_in, api):
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
    assert api.post("/mcp", message, "application/json").status_code == 200
    assert signed_in.post("/mcp", message, "application/json").status_code == 401
    assert api.post("/mcp", message, "application/json", headers={"Authorization": "Bearer no"}).status_code == 401


def test_each_agent_s_settings_name_this_server_and_hold_no_token():
    for agent in AGENTS.values():
        load = tomllib.loads if agent.settings_file.endswith(".toml") else json.loads
        [servers] = load(agent.settings("https://cards.example/")).values()
        assert "https://cards.example/mcp" in servers["opwright"].values() and "OPWRIGHT_TOKEN" in str(servers)


@pytest.fixture
def skill(server, tmp_path):
    """Runs a command line as an agent would, on skills downloaded from the server, with no package installed."""
    zipfile.ZipFile(io.BytesIO(server.request("/api/v1/knowledge/skills/")[1])).extractall(tmp_path)
    settings = {"OPWRIGHT_URL": server.url, "OPWRIGHT_TOKEN": server.token, "HOME": str(tmp_path), "LC_ALL": "C"}

    def run(line, **changed):
        script, *arguments = shlex.split(line)
        command = [sys.executable, "-S", *tmp_path.glob(f"*/scripts/{script}"), *arguments]
        return subprocess.run(command, cwd=tmp_path, env=settings | changed, capture_output=True, timeout=60)

    return run


def test_every_command_in_the_skills_works(skill, tmp_path):
    files = {"model.py": SMALL_MODEL, "build.log": "error: overflow", "trace.md": TRACE.format("beryl")}
    for name, text in {**files, "lesson.md": CARD.format("topaz")}.items():
        (tmp_path / name).write_text(text, encoding="utf-8-sig", newline="\r\n")
    manuals = "".join(path.read_text() for path in tmp_path.glob("*/SKILL.md"))
    lines = re.findall(r"^python3 scripts/(.*)", manuals, re.MULTILINE)
    assert len(lines) > 10
    for line in lines:
        done = skill(line)
        assert done.returncode == 0 and done.stdout, (line, done.stderr)
    for word in ("topaz", "beryl"):
        found = json.loads(skill(f"knowledge_query.py search --query {word} --scope runbooks/").stdout)
        assert [hit["status"] for hit in found["results"]] == ["draft"]


def test_cannbot_s_calls_keep_working(skill):
    printed = skill(
        "knowledge_query.py --knowledge-root /nowhere preflight --task 'vcvt 饱和' --brief --budget 900"
    ).stdout
    answer = json.loads(printed)
    first = answer["read_first"][0]
    assert len(printed) <= 900 and (answer["route"], first["path"]) == ("search_first", TRAP)
    text = (ROOT / f"runbooks/{TRAP}.md").read_text()
    assert Path(first["local_path"]).read_text() == text
    assert text in skill(f"knowledge_query.py get {TRAP}.md").stdout.decode()
    scoped, shipped = (
        json.loads(skill(f"knowledge_query.py search --query tile --status verified --scope {scope}").stdout)["total"]
        for scope in (
            "runbooks/",
            ",".join(path.name for path in (ROOT / "runbooks").glob("*/") if path.name != FOLDER),
        )
    )
    assert scoped == shipped > 0
    assert skill("knowledge_query.py build").returncode == 0


def test_a_skill_says_what_is_wrong(skill):
    for line, changed, code, cause in [
        ("get missing", {}, 2, b"no card"),
        ("discover", {"OPWRIGHT_TOKEN": "wrong"}, 3, b"unknown, expired or revoked"),
        ("discover", {"OPWRIGHT_URL": ""}, 3, b"OPWRIGHT_URL is not set"),
    ]:
        done = skill(f"knowledge_query.py {line}", **changed)
        assert done.returncode == code and cause in done.stderr
