"""A backup of a busy server on SQLite is restored on Postgres, goes on working there, and is moved back."""

import json
import shutil
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor

from generator import workflow
from knowledge_base.journal import Journal
from tests.web.first_start import after_first_start
from tests.web.server import SMALL_MODEL, Opwright, Server, upload, wait_for

SLOW_MODEL = f"import time\ntime.sleep(1)\n{SMALL_MODEL}"


def post(server, path, **form):
    status, body = server.request(f"/api/v1/{path}", form)
    assert status < 300, body


def keep_busy(server, stop):
    """Launches runs that no device can take, writes cards and reports on them."""
    number = 0
    while not stop.wait(0.05):
        number += 1
        server.launch(executor="npu")
        post(server, "knowledge/ingest/", files=upload(f"note{number}.md", f"# Note {number}\n\nZebra {number}.\n"))
        post(server, "knowledge/feedback/", id="traps/missing_mem_bar", helped="true")
    return number


def elsewhere(tmp_path, name, database):
    (tmp_path / name).mkdir()
    return Opwright(tmp_path / name, database=database)


def succeed(opwright, *arguments):
    done = opwright(*map(str, arguments))
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def files(folder):
    return {name: (folder / name).read_bytes() for name in workflow.files_under(folder)}


def tables(backup):
    with tarfile.open(backup) as tar:
        dumps = {each.name: tar.extractfile(each).readlines() for each in tar if each.name.startswith("tables/")}
    return {name: [json.loads(line) for line in lines] for name, lines in dumps.items()}


def check_rows_agree_with_folders(opwright):
    runs = dict(opwright.rows("SELECT id, status FROM runs_run"))
    assert {int(path.name) for path in (opwright.home / "runs").iterdir()} == runs.keys()
    for run_id, status in runs.items():
        state = workflow.read_state(opwright.home / f"runs/{run_id}")
        recorded = opwright.rows(f"SELECT number, status FROM runs_phase WHERE run_id = {run_id} ORDER BY number")
        assert recorded == [(phase.number, phase.status) for phase in state.phases]
        assert status == state.status.replace("running", "queued")
    tasks = {task_id for (task_id,) in opwright.rows("SELECT id FROM archive_archivedtask")}
    assert {path.name for path in opwright.home.glob("archive/tasks/*")} == tasks


def check_cards_agree_with_history(opwright):
    notes = {path.stem: path.read_bytes() for path in opwright.home.glob("knowledge/bundle/**/note*.md")}
    journal = Journal(opwright.home / "knowledge")
    revisions = [each for each in journal.revisions() if each.card_id.rpartition("/")[2] in notes]
    assert notes and sorted(journal.content(each.card_id, each.version) for each in revisions) == sorted(notes.values())
    assert all("engineer" in each.actor for each in revisions)
    return len(notes)


def test_a_busy_server_is_restored_whole(tmp_path, tmp_path_factory, postgres):
    old, backup = elsewhere(tmp_path, "old", ""), tmp_path / "busy.tar.gz"
    with Server(old, **after_first_start(old, tmp_path_factory)) as server, ThreadPoolExecutor(1) as thread:
        assert server.finished(1)["status"] == "passed"
        post(server, "runs/1/comments/", text="对齐 is right.")
        post(server, "runs/1/review/", outcome="accepted")
        (tmp_path / "old/tasks").mkdir()
        (tmp_path / "old/tasks/double.py").write_text(SMALL_MODEL)
        assert old("bench", "tasks", "--queue", "--executor", "npu").returncode == 0
        unchanging = ["runs/1/", "runs/1/review/", "runs/1/comments/", "runs/1/files/", "archive/?origin=accepted"]
        before = {path: server.get(path) for path in unchanging}
        slow, stop = server.launch(SLOW_MODEL), threading.Event()
        busy = thread.submit(keep_busy, server, stop)
        try:
            wait_for(lambda: len(workflow.read_state(old.home / f"runs/{slow}").phases) >= 3)
            succeed(old, "backup", backup)
        finally:
            stop.set()
        assert busy.result() > 1
        token = server.token
    assert backup.stat().st_mode & 0o777 == 0o600

    new = elsewhere(tmp_path, "new", postgres.new_database())
    assert "will go on" in succeed(new, "restore", backup)
    assert files(new.home / "runs/1") == files(old.home / "runs/1")
    assert (new.home / "secret_key").read_text() == (old.home / "secret_key").read_text()
    assert new.rows("SELECT count(*) FROM fleet_worker") == new.rows("SELECT count(*) FROM fleet_lease") == [(0,)]
    check_rows_agree_with_folders(new)
    notes = check_cards_agree_with_history(new)
    done = workflow.read_state(new.home / f"runs/{slow}").phases
    assert 3 <= len(done) < 8
    shutil.rmtree(old.home)

    with Server(new, token=token) as server:
        assert {path: server.get(path) for path in unchanging} == before
        assert [batch["name"] for batch in server.get("batches/")["results"]] == ["tasks"]
        assert server.get("knowledge/search/?q=zebra&status=draft")["total"] == notes
        assert server.finished(slow)["status"] == "passed"
        assert workflow.read_state(new.home / f"runs/{slow}").phases[: len(done)] == done
        ((last,),) = new.rows("SELECT max(id) FROM runs_run")
        assert server.launch(executor="npu") == last + 1
    succeed(new, "shell", "-c", "from knowledge_base.curation import tally; tally.collect()")
    assert new.rows("SELECT count(*) FROM knowledge_base_feedback")[0][0] in (notes - 1, notes)

    back = elsewhere(tmp_path, "back", "")
    succeed(new, "backup", tmp_path / "postgres.tar.gz")
    succeed(back, "restore", tmp_path / "postgres.tar.gz")
    succeed(back, "backup", tmp_path / "sqlite.tar.gz")
    assert tables(tmp_path / "sqlite.tar.gz") == tables(tmp_path / "postgres.tar.gz")
