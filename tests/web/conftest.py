"""A shared real server for whole runs, and runs with given findings for the pages."""

import msgspec
import pytest
from playwright.sync_api import expect

from generator import contract, workflow
from generator.workflow.state import Attempt
from tests.web.browser import chromium
from tests.web.first_start import after_first_start
from tests.web.server import SMALL_MODEL, Opwright, Server
from tests.web.timelines import stored, timeline

TASK_FILES = {
    "model.py": SMALL_MODEL,
    "design/ir.txt": "stage 0: map\n",
    "design/tile_level/double.py": "TILE = 4096\n",
    "kernel/op_kernel/double_f32.asc": "// one\n/* two\n   three */\nvoid double_f32() {}\n",
    "kernel/build.sh": "#!/bin/sh\n",
    "docs/PLAN.md": "# The plan\n\nSee [the IR](../design/ir.txt).\n",
    "timelines/1.json": stored(timeline()),
    "trace.md": "# The trace\n\nIt **passed**.\n",
}
PASSED = contract.CaseVerdict(
    "1",
    "x: float32[33, 100]",
    "passed",
    precision=contract.Precision(1e-8, 2e-7, 3e-7, 4e-6, 5e-8, 6e-6),
    timing=contract.CaseTiming(12.5, 10.0, "memory", 26400, 6600),
)


@pytest.fixture
def opwright(tmp_path):
    return Opwright(tmp_path)


@pytest.fixture(scope="module")
def server(request, tmp_path_factory):
    """Its example has run, and no other file's tests have touched it. `pytest.mark.no_worker` spares it a worker."""
    opwright = Opwright(tmp_path_factory.mktemp("server"))
    options = ["--no-worker"] if request.node.get_closest_marker("no_worker") else []
    with Server(opwright, *options, **after_first_start(opwright, tmp_path_factory)) as server:
        yield server
        assert server.stop() == 0


@pytest.fixture
def page(server):
    """A signed-in page. A script error or a breach of the content security policy fails the test."""
    with chromium() as browser:
        page, problems = browser.new_context().new_page(), []
        page.on("pageerror", lambda error: problems.append(error.message))
        page.on("console", lambda message: message.type == "error" and problems.append(message.text))
        expect.set_options(timeout=180_000)
        page.goto(server.url + "/runs/new/")
        page.get_by_label("User name").fill("admin")
        page.get_by_label("Password").fill(server.password)
        page.keyboard.press("Enter")
        page.wait_for_url(server.url + "/runs/new/")
        yield page
    assert problems == []


@pytest.fixture
def make_run(user):
    """Creates a run that has got as far as the arguments say, without executing anything."""
    from webapp.runs import lifecycle

    def make(name="double", status="passed", verdicts=(PASSED,), unseen=(), files=TASK_FILES, owner=user, **found):
        request = contract.Request(name, "model.py")
        with lifecycle.staging_folder() as staged:
            (staged / "input").mkdir()
            (staged / "input/model.py").write_text(SMALL_MODEL)
            run = lifecycle.create_run(staged, request, owner)
        attempts = [Attempt(contract.Design(1, [], []), list(verdicts), list(unseen))] if verdicts else []
        folder = workflow.RunFolder(run.folder)
        folder.save("run", workflow.State(request, status, case_count=len(verdicts), attempts=attempts, **found))
        for file_name, text in files.items():
            folder.deliver(file_name, text)
        run.record(workflow.result(run.folder))
        for record in found.get("phases", []):
            run.phases.create(**msgspec.to_builtins(record))
            folder.log(record.number).parent.mkdir(exist_ok=True)
            folder.log(record.number).write_text(f"The log of {record.name}.\n")
        return run

    return make


@pytest.fixture
def count_queries():
    from django.db import connection
    from django.test.utils import CaptureQueriesContext

    def count(client, address):
        client.get(address)  # The first use of a token is recorded.
        with CaptureQueriesContext(connection) as captured:
            assert client.get(address).status_code == 200
        return len(captured)

    return count
