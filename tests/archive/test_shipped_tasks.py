import re

import pytest

from generator import judge, workflow
from generator.contract import Request
from tests.archive.folders import found, read, unzipped
from webapp.archive import shipped
from webapp.archive.models import ArchivedTask
from webapp.archive.regenerate import contents_of, fingerprint

TASKS = {task.name: task for task in shipped.catalog().values()}


@pytest.mark.parametrize("name", TASKS)
def test_the_shipped_files_still_pass_the_judge(name, shared_sandbox, build_cache, tmp_path):
    folder, request = shipped.SOURCE / name, Request(name, "model.py")
    inspection = judge.inspect(shared_sandbox, folder, request, tmp_path / "inspect")
    session = judge.Judge(shared_sandbox, folder, request, folder, tmp_path / "judge", build_cache)
    assert [verdict.status for verdict in session.judge(inspection.cases)] == ["passed"] * TASKS[
        name
    ].result.cases.total
    assert inspection.profile == TASKS[name].profile
    sources = {path.stem: path.read_text() for path in folder.glob("kernel/op_kernel/*.asc")}
    ran = {kernel.name: kernel.source for kernel in session.kernels()}
    assert ran and ran.items() <= sources.items()


def test_the_catalog_lists_the_files_as_they_are_and_they_hold_nothing_foreign():
    folders = {model.parent.name: fingerprint(model.parent) for model in shipped.SOURCE.glob("*/model.py")}
    assert folders == {name: task.digest for name, task in TASKS.items()}
    assert len({task.profile.family for task in TASKS.values()}) >= 6
    for name, content in contents_of(shipped.SOURCE).items():
        assert workflow.KERNEL_HEADERS not in name
        assert not re.search(rb"/(tmp|home|root|Users)/|\d\d:\d\d:\d\d|\| Seconds", content), name


def test_they_are_installed_once_with_tilelangs_headers(api):
    shipped.install()
    shipped.install()
    assert sorted(found(api, origin="shipped")) == sorted(TASKS)
    task = ArchivedTask.objects.first()
    headers = {name: text.encode() for name, text in workflow.kernel_headers().items()}
    assert read(task.task_folder) == contents_of(shipped.SOURCE / task.record.name) | headers
    assert len(unzipped(api.get("/api/v1/archive/export/", {"id": task.pk}))) == len(read(task.task_folder))


def test_an_upgrade_replaces_them_and_keeps_a_withdrawal(api, monkeypatch):
    kept, withdrawn = list(TASKS.values())[:2]
    monkeypatch.setattr(shipped, "catalog", lambda: {"kept-1": kept, "withdrawn-1": withdrawn})
    shipped.install()
    ArchivedTask.objects.get(pk="withdrawn-1").withdraw("curator", "Not for us.")
    monkeypatch.setattr(shipped, "catalog", lambda: {"kept-2": kept, "withdrawn-2": withdrawn})
    shipped.install()
    assert list(ArchivedTask.objects.filter(withdrawn=None).values_list("pk", flat=True)) == ["kept-2"]
    assert ArchivedTask.objects.get(pk="withdrawn-2").withdrawn_because == "Not for us."
