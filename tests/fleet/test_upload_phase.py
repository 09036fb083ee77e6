import io
import json
import stat
import zipfile

import msgspec
import pytest
from django.test import Client

from generator import contract, workflow
from knowledge_base.models import CardUse
from webapp.fleet import exchange, leases, parcels
from webapp.runs import control
from webapp.runs.models import Run

CARD = contract.CardNote("guides/elementwise", "Elementwise", "stable", "unverified", "")


class Remote:
    """A worker's requests, written by hand."""

    def __init__(self, offer):
        self.lease = leases.take(offer, leases.next_run(offer))
        self.client = Client(headers={"Authorization": f"Bearer {offer.worker_id}"}, enforce_csrf_checks=True)
        self.url, self.folder = f"/api/worker/leases/{self.lease.pk}/", self.lease.run.folder

    def post(self, path, body):
        return self.client.post(self.url + path, body, "application/octet-stream")

    def upload(self, number, files, phase=0, status="passed", summary="", task_files=None):
        note = exchange.Upload(number, contract.PhaseRecord(phase, "A phase", status, summary=summary), task_files)
        with zipfile.ZipFile(body := io.BytesIO(), "w") as archive:
            for name, content in [(parcels.NOTE, msgspec.json.encode(note)), *files.items()]:
                archive.writestr(name, content)
        return self.post("phases/", body.getvalue()).status_code

    def state(self, **found):
        return {"state/run.json": msgspec.json.encode(workflow.State(self.lease.run.request, "running", **found))}


@pytest.fixture
def remote(queue_run, offer):
    queue_run()
    return Remote(offer())


def test_a_worker_gets_the_runs_files(remote):
    with zipfile.ZipFile(io.BytesIO(remote.client.get(remote.url + "files/").getvalue())) as archive:
        assert archive.namelist() == [parcels.NOTE, "input/model.py", "state/run.json"]


def test_a_repeated_or_overtaken_upload_changes_nothing(remote):
    files = remote.state(notes=[CARD]) | {"logs/0.log": "all of it"}
    assert [remote.upload(number, files) for number in (2, 2, 3)] == [204] * 3
    assert remote.upload(1, {"logs/0.log": "all"}, status="running") == 204
    assert (remote.folder / "logs/0.log").read_text() == "all of it"
    assert [phase.status for phase in remote.lease.run.phases.all()] == ["passed"]
    assert list(CardUse.objects.values_list("card_id", "via", "count")) == [(CARD.id, "run", 1)]


def test_a_file_that_a_phase_removed_is_removed(remote):
    remote.upload(1, {"task/a.py": "", "task/b.py": ""}, task_files=["a.py", "b.py"])
    remote.upload(2, {}, phase=1, task_files=["b.py"])
    assert workflow.files_under(remote.folder / "task") == ["b.py"]


def test_a_nul_in_a_message_is_stored_on_any_database(remote):
    assert remote.upload(1, remote.state(failure=contract.Failure("A", "crash", "a\0b")), summary="a\0b") == 204
    run = Run.objects.get()
    assert run.result.failure.message == run.phases.get().summary == "a\ufffdb"


@pytest.mark.parametrize("loss", ["cancelled", "resumed", "reaped", "another's"])
def test_nothing_is_answered_under_a_lost_lease(remote, user, offer, loss):
    if loss in ("cancelled", "resumed"):
        control.cancel(remote.lease.run, user)
    if loss == "resumed":
        control.resume(remote.lease.run, user)
    if loss == "reaped":
        leases.release(remote.lease, worker_died=True)
    if loss == "another's":
        remote.client = Client(headers={"Authorization": f"Bearer {offer().worker_id}"})
    assert remote.upload(1, {"task/late.py": ""}) == 409
    assert remote.client.get(remote.url + "files/").status_code == 409
    assert remote.post("knowledge/learn/", b"[]").status_code == 409
    assert not (remote.folder / "task").exists()


def test_a_users_credentials_are_not_a_workers(remote, api, signed_in):
    for remote.client in (api, signed_in, Client()):
        assert remote.upload(1, {}) == 401


@pytest.mark.parametrize("name", ["../x", "task/../../x", "/task/x", "task", "input/model.py", "task/" + "x" * 300])
def test_a_file_outside_the_folders_that_phases_write_is_refused(remote, home, name):
    before = workflow.files_under(home / "runs")
    assert remote.upload(1, {"task/fine.py": "", name: "text"}) == 400
    assert workflow.files_under(home / "runs") == before


def test_a_link_arrives_as_a_plain_file(remote):
    link = zipfile.ZipInfo("task/link")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    assert remote.upload(1, {link: "../state/run.json"}) == 204
    assert stat.S_ISREG((remote.folder / "task/link").lstat().st_mode)


def test_a_parcel_has_its_own_limit_and_not_the_users(remote, settings, monkeypatch):
    settings.MAX_REQUEST_BYTES = settings.DATA_UPLOAD_MAX_MEMORY_SIZE = 1000
    settings.REQUESTS_PER_MINUTE = 1
    assert [remote.upload(number, {"task/big": "x" * 5000}) for number in (1, 2, 3)] == [204] * 3
    monkeypatch.setattr(parcels, "MAX_BYTES", 4000)
    assert remote.upload(4, {"task/big": "x" * 5000}) == 413
    assert remote.post("phases/", b"no archive").status_code == 400


def test_only_the_contracts_questions_are_answered(remote):
    arguments = msgspec.json.encode([contract.Profile("complex", "softmax", ["Reduction"], [], []), "ascend950"])
    notes = json.loads(remote.post("knowledge/preflight/", arguments).content)
    assert "guides/row_reductions" in [note["id"] for note in notes]
    assert remote.post("knowledge/preflight/", b"[1, 2]").status_code == 400
    assert remote.post("knowledge/__init__/", b"[]").status_code == 404
