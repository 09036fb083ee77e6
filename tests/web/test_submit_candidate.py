"""The entrances' rules, with nothing judged. test_agents_run.py takes real kernels through them."""

import io
import json
import time
import zipfile
from contextlib import ExitStack
from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone

from generator import workflow
from tests.llm import scripted
from tests.web.outside import GUIDE, judged, kernel, open_run
from tests.web.server import SMALL_MODEL, upload
from webapp.accounts.models import Token
from webapp.accounts.users import get_or_create_user
from webapp.archive.models import ArchivedTask
from webapp.candidates import attempts, patience, submitting
from webapp.doctor import installation
from webapp.fleet import exchange
from webapp.runs.models import Run

ENTRY, CODE = "model_new_tilelang.py", "class ModelNew:\n    TILE = 64\n    TAIL = 64\n"


def zipped(files):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return upload("task.zip", stream.getvalue())


def launch(api, **fields):
    return api.post("/api/v1/runs/", {"model": upload("model.py"), **fields})


def send(api, run, code=CODE):
    return api.post(f"/api/v1/runs/{run.pk}/attempts/", {"candidate": upload("mine.py", code)})


@pytest.fixture
def call(api):
    def call(name, **arguments):
        message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, "arguments": arguments}}
        result = api.post("/mcp", message, "application/json").json()["result"]
        text = result["content"][0]["text"]
        return text if result["isError"] else json.loads(text)

    return call


def test_a_candidate_is_a_file_several_or_a_task_folder(api):
    saved_on_windows = b"\xef\xbb\xbf" + CODE.replace("\n", "\r\n").encode()
    folder = {"t/model.py": "other", f"t/{ENTRY}": CODE, "t/tiles.py": "", "t/verdicts.json": "{}", "__MACOSX/._t": ""}
    for sent, beside in [
        (upload("mine.py", saved_on_windows), {}),
        ([upload("mine.py", CODE), upload("tiles.py", "")], {"tiles.py": b""}),
        (zipped(folder), {"tiles.py": b""}),
    ]:
        run = Run.objects.get(pk=launch(api, candidate=sent, note="First.").json()["id"])
        assert (run.author, run.request.waits) == ("outside", False)
        assert attempts.candidate_of(run) == {ENTRY: CODE.encode()} | beside
        assert (run.folder / "input/model.py").read_text() == SMALL_MODEL
        [attempt] = api.get(f"/api/v1/runs/{run.pk}/attempts/").json()
        assert (attempt["status"], attempt["note"]) == ("queued", "First.")


def test_a_launch_that_makes_no_sense_names_its_field(api):
    for fields, cause in [
        ({"candidate": upload("a.txt", CODE)}, "candidate: The upload has no model_new_tilelang.py"),
        ({"candidate": upload("a.zip", CODE)}, "candidate: a.zip is not a zip"),
        ({"candidate": zipped({"../a.py": CODE})}, "candidate: ../a.py: the path leads out"),
        ({"candidate": upload("a.py", CODE), "author": "compiler"}, "candidate: This is only for"),
        ({"candidate": upload("a.py", CODE), "case": "first"}, "case: 'first' does not name a case"),
        ({"case": "1"}, "case: One case needs a candidate"),
        ({"files": upload("candidates", "")}, "candidates"),
        ({"author": "llm"}, "author: No worker has a language model"),
    ]:
        response = launch(api, **fields)
        assert response.status_code == 400 and cause in response.json()["detail"], response.json()
    assert not Run.objects.exists()


def test_a_spec_of_any_name_lies_beside_the_model(api):
    run = Run.objects.get(pk=launch(api, spec=upload("gelu.yml", "op: {}"), author="outside").json()["id"])
    assert (run.folder / "input/spec.yaml").read_text() == "op: {}" and run.request.waits


def test_a_candidate_queues_a_run_that_waits_or_has_ended(api, user):
    for status in ("failed", "passed"):
        run = judged(open_run(user), status)
        response = send(api, run)
        assert (response.status_code, response.json()["attempt"], response.json()["status"]) == (201, 2, "queued")
        assert api.get(f"/api/v1/runs/{run.pk}/").json()["status"] == "queued"
        assert [send(api, run, code).json()["attempt"] for code in (CODE, CODE + "#")] == [2, 3]


def test_only_the_owner_adds_to_a_run_and_only_to_an_outside_one(api, user, make_run):
    assert send(api, open_run(get_or_create_user("another"))).status_code == 403
    assert send(api, make_run()).status_code == 409


def test_a_cancelled_run_answers_for_its_candidate_and_takes_more_once_resumed(api, user):
    send(api, run := open_run(user))
    api.post(f"/api/v1/runs/{run.pk}/cancel/")
    assert api.get(f"/api/v1/runs/{run.pk}/attempts/1/?wait=50").json()["status"] == "skipped"
    assert send(api, run, CODE + "#").status_code == 409
    api.post(f"/api/v1/runs/{run.pk}/resume/")
    assert send(api, run, CODE + "#").json()["attempt"] == 2


def test_no_review_comes_to_cover_a_later_kernel(api, user, call):
    run = judged(judged(open_run(user), "passed"), "passed")
    assert "now has 2 attempts" in call("decide_run", id=run.pk, outcome="accepted")
    assert call("decide_run", id=run.pk, outcome="accepted", attempts=2)["state"] == "accepted"
    assert send(api, run).status_code == 409
    call("decide_run", id=run.pk, outcome="reopened", reason="Slow.", revision=1)
    assert "has been reviewed" in send(api, run).json()["detail"]

    run = judged(open_run(user), "passed")
    call("comment_on_run", id=run.pk, text="Why?", file=f"attempts/1/{ENTRY}", line=1)
    assert submitting.can_submit(run, user)
    call("comment_on_run", id=run.pk, text="Why?", file=ENTRY, line=1)
    assert not submitting.can_submit(run, user)


def test_a_pass_of_one_case_is_not_reviewed(user, call):
    run = judged(open_run(user, waits=False, case="1"), "passed")
    assert call("list_runs", review="waiting")["total"] == 0
    assert "only one case" in call("decide_run", id=run.pk, outcome="accepted")
    assert not ArchivedTask.objects.exists()


def test_edits_apply_to_the_latest_candidate_or_not_at_all(user, call):
    run = open_run(user)
    assert "Send the whole `code`" in call("submit_candidate", id=run.pk, edits=[{"old": "a", "new": "b"}])
    assert "get_feedback" in call("submit_candidate", id=run.pk, code=CODE, wait=0)["next"]
    good = {"old": "TILE = 64", "new": "TILE = 8"}
    assert "Edit 2's `old` occurs 2 times" in call(
        "submit_candidate", id=run.pk, edits=[good, {"old": " = ", "new": ""}]
    )
    assert call("submit_candidate", id=run.pk, edits=[good], wait=0)["attempt"] == 2
    assert attempts.candidate_of(run) == {ENTRY: CODE.replace("TILE = 64", "TILE = 8").encode()}


def test_only_a_brief_served_to_the_author_counts_as_read(api, user):
    run = open_run(user)
    bystander = Client(headers={"Authorization": f"Bearer {Token.issue(get_or_create_user('another'))}"})
    for reader in (bystander, api):
        assert GUIDE.text in reader.get(f"/api/v1/runs/{run.pk}/brief/").text
        submitting.submit(run, user, kernel())
    slips = workflow.inbox.slips(workflow.RunFolder(run.folder))
    assert [slips[number].handed for number in (1, 2)] == [None, [GUIDE.id]]


def test_a_rerun_takes_the_task_and_the_best_kernel_and_no_other(api, user):
    parent = judged(judged(open_run(user), "passed"), "failed")
    child = Run.objects.get(pk=api.post(f"/api/v1/runs/{parent.pk}/rerun/", {"name": "again"}).json()["id"])
    assert len(attempts.feedbacks(child)) == 1 and attempts.candidate_of(child) == attempts.candidate_of(parent, 1)


def test_a_day_of_silence_finishes_a_run(user):
    silent, recent, lost = (judged(open_run(user), "failed") for _ in range(3))
    workflow.remove_tree(lost.folder)
    Run.objects.exclude(pk=recent.pk).update(updated=timezone.now() - timedelta(hours=25))
    exchange.greet()
    assert list(Run.objects.order_by("pk").values_list("status", flat=True)) == ["queued", "waiting", "errored"]
    assert len(workflow.read_state(silent.folder).phases) == 7  # only the trace and the cards are left to do


def test_a_request_is_not_held_when_too_many_are(api, user, monkeypatch):
    send(api, run := open_run(user))
    with ExitStack() as held:
        places = [held.enter_context(patience._place(user)) for _ in range(patience.MAX_WAITING)]
        assert sum(places) == patience.MAX_WAITING_FOR_ONE_USER
        monkeypatch.setattr(time, "sleep", pytest.fail)
        assert api.get(f"/api/v1/runs/{run.pk}/attempts/1/?wait=50").json()["status"] == "queued"
    assert api.get(f"/api/v1/runs/{run.pk}/attempts/1/?wait=51").status_code == 400


def test_the_doctor_tries_the_endpoint_and_never_shows_its_key(monkeypatch):
    assert installation.endpoint().status == "absent"
    with scripted.Scripted("OK", scripted.Fail(401)) as server:
        for name, value in server.environment("openai").items():
            monkeypatch.setenv(name, value)
        checks = [installation.endpoint(), installation.endpoint()]
    assert [check.status for check in checks] == ["ok", "broken"] and scripted.KEY not in repr(checks)
