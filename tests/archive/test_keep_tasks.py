import shutil

import pytest

from generator.contract import Profile
from tests.archive.folders import ROW_NORM, found, hand_in, read, unzipped, zipped
from webapp.archive.accepting import archive_run, withdraw_run
from webapp.archive.models import ArchivedTask
from webapp.archive.records import ArchiveError
from webapp.runs.models import Run

PROFILE = Profile("complex", "elementwise", ["Elementwise"], ["relu", "mul"], ["float32"])


def test_an_accepted_run_is_archived_once_and_outlives_its_run(make_run, user, curator):
    run = make_run("../a b", profile=PROFILE)
    task, files, number = archive_run(run, user), read(run.folder / "task"), run.pk
    assert archive_run(run, user) == task != archive_run(make_run("../a b", profile=PROFILE), user)
    shutil.rmtree(run.folder)
    run.delete()

    shown = curator.get(f"/api/v1/archive/{task.pk}/").json()
    assert (shown["run_id"], shown["added_by"], shown["verification"]) == (number, "engineer", "passed on the emulator")
    assert (shown["result"]["timing"]["method"], shown["profile"]["operators"]) == ("model", ["relu", "mul"])
    assert "Estimated time" in curator.get(task.get_absolute_url()).text
    exported = unzipped(curator.get("/archive/export/", {"id": task.pk}))
    assert exported == {f"_._a b/{name}": content for name, content in files.items()}
    assert curator.post("/api/v1/archive/import/", {"files": zipped(exported)}).json()["unchanged"] == 1


def test_only_a_run_that_passed_is_archived(make_run, user):
    with pytest.raises(ArchiveError, match="passed"):
        archive_run(make_run(status="failed"), user)
    assert not ArchivedTask.objects.exists()


def test_accepting_again_undoes_a_reversal_but_not_a_curators_withdrawal(make_run, user, api):
    run = make_run()
    archive_run(run, user)
    withdraw_run(run, user)
    assert found(api) == []
    archive_run(run, user).withdraw("curator", "Superseded.")
    withdraw_run(run, user)
    assert archive_run(run, user).withdrawn_because == "Superseded."


def test_a_withdrawn_task_is_hidden_and_kept(curator, three):
    address = f"/api/v1/archive/{three['4_RowNorm']}/"
    for reason in ("", " ", "\0", None):
        assert curator.post(address + "withdraw/", {"reason": reason}, "application/json").status_code == 400
    curator.post(address + "withdraw/", {"reason": "Wrong on tails."}, "application/json")
    hand_in(curator, {"4_RowNorm": ROW_NORM})

    assert (found(curator, q="DataCopyPad"), found(curator, withdrawn="true")) == ([], ["4_RowNorm"])
    assert "4_RowNorm/model.py" not in unzipped(curator.get("/archive/export/"))
    assert curator.get(address).json()["withdrawn"]["reason"] == "Wrong on tails."
    assert curator.get(address + "files/model.py").getvalue().decode() == ROW_NORM["model.py"]
    curator.post(address + "reinstate/")
    assert found(curator, q="DataCopyPad") == ["4_RowNorm"]


def test_a_task_is_launched_with_its_cases_and_without_its_results(api, three):
    run = Run.objects.get(pk=api.post(f"/api/v1/archive/{three['4_RowNorm']}/launch/").json()["id"])
    staged = read(run.folder / "input")
    assert (run.name, run.status, run.owner.username) == ("4_RowNorm", "queued", "engineer")
    assert {"model.py", "4_RowNorm.json"} <= set(staged)
    assert not any(name.startswith(("kernel/", "design/", "trace.md")) for name in staged)
