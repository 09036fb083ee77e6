"""Schemathesis against a real server. FUZZ_EXAMPLES and FUZZ_SEED make it a longer or another run."""

import os
import re
import subprocess
import sys
from pathlib import Path

from tests.access.things import Things
from tests.web.first_start import after_first_start
from tests.web.server import Opwright, Server, upload

# Made-up ids would only ever get a 404, so most requests name things that exist.
CONFIGURATION = """
[dictionaries]
runs.values = [1, 2]
phases.values = [0, 4]
files.values = ["model.py", "trace.md"]
tasks.values = {tasks}
cards.values = ["tails"]

[parameters]
"query.wait" = 0
"path.other" = {{ dictionary = "runs", probability = 0.8 }}
"path.phase" = {{ dictionary = "phases", probability = 0.8 }}
"path.path" = {{ dictionary = "files", probability = 0.8 }}
"path.card_id" = {{ dictionary = "cards", probability = 0.8 }}

[[operations]]
include-path-regex = "^/api/v1/(runs|batches)/[{{]id[}}]"
parameters."path.id" = {{ dictionary = "runs", probability = 0.8 }}

[[operations]]
include-path-regex = "^/api/v1/archive/[{{]id[}}]"
parameters."path.id" = {{ dictionary = "tasks", probability = 0.8 }}

[[operations]]
include-path = "/api/v1/knowledge/feedback/"
parameters."body.id" = {{ dictionary = "cards", probability = 0.8 }}
"""
CHECKS = "not_a_server_error,response_schema_conformance"


def fill(server):
    """Adds a batch, its queued run and a card to the example's run. Returns Schemathesis's configuration."""
    assert server.opwright("user", "role", "engineer", "admin").returncode == 0
    things = Things(None, None)
    assert server.request("/api/v1/batches/", {"tasks": things.tasks_zip})[0] == 201
    assert server.request("/api/v1/knowledge/ingest/", {"files": upload("tails.md", things.text)})[0] == 200
    return CONFIGURATION.format(tasks=[task["id"] for task in server.get("archive/")["results"][:3]])


def test_no_request_gets_a_server_error_or_an_undocumented_answer(tmp_path, tmp_path_factory):
    opwright = Opwright(tmp_path, OPWRIGHT_REQUESTS_PER_MINUTE="0")
    with Server(opwright, "--no-worker", **after_first_start(opwright, tmp_path_factory)) as server:
        (tmp_path / "schemathesis.toml").write_text(fill(server))
        command = [Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/api/v1/schema/"]
        command += ["--header", f"Authorization: Bearer {server.token}", "--checks", CHECKS, "--no-color"]
        command += ["--seed", os.environ.get("FUZZ_SEED", "1"), "--max-examples", os.environ.get("FUZZ_EXAMPLES", "5")]
        command += [] if "FUZZ_EXAMPLES" in os.environ else ["--phases", "fuzzing"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        operations = sum(len(methods) for methods in server.get("schema/")["paths"].values())
    print(done.stdout, done.stderr)
    assert done.returncode == 0
    assert int(re.search(r"Tested: (\d+)", done.stdout)[1]) == operations
