"""A run takes what its task needs from the user's folder, and no more."""

import os

import pytest

from generator.contract import FailureError, Request
from generator.workflow import RunFolder, files_under, project, stage_task, staging

INPUTS = "def get_inputs(): ...\n"


@pytest.fixture
def home(tmp_path):
    (tmp_path / "home").mkdir()
    return tmp_path / "home"


@pytest.fixture
def stage(home, tmp_path):
    def stage(task, files, cases=None, **options):
        for name, text in files.items():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).write_text(text)
        request = stage_task(home / task, cases and home / cases, tmp_path / "run", **options)
        return request, files_under(tmp_path / "run" / "input")

    return stage


def test_a_file_brings_only_what_it_imports_and_names(stage):
    needed = {
        "op.py": INPUTS + "import helper, torch\nfrom layers.norm import f\njoin(here, 'data', 'w.npy'); b + '_x.csv'",
        "op.json": "",
        "op_x.csv": "",
        "helper.py": "import op\nopen('table.txt')",
        "table.txt": "",
        "layers/__init__.py": "",
        "layers/norm.py": "from . import base",
        "layers/base.py": "",
        "data/w.npy": "",
    }
    others = dict.fromkeys(["other.py", "other.json", "taxes.csv", "layers/unused.py", "data/more.npy"], "")
    assert stage("op.py", needed | others) == (Request("op", "op.py"), sorted(needed))


def test_naming_a_private_file_does_not_fetch_it(stage, home, tmp_path):
    (tmp_path / "above.json").write_text("")
    private = ["id_rsa", ".config/token.json", "db.sqlite3", "data/runs/1.json"]
    source = INPUTS + repr([*private, "../above.json", str(tmp_path / "above.json"), "x" * 5000 + ".json", "\0.json"])
    assert stage("op.py", {"op.py": source} | dict.fromkeys(private, ""), hidden=[home / "data"])[1] == ["op.py"]


def test_the_data_folder_is_not_a_task(stage, home):
    files = {"model.py": "'runs/1.json'", "secret_key": "", "runs/1.json": ""}
    assert stage("model.py", files, hidden=[home])[1] == ["model.py"]
    with pytest.raises(FailureError, match="data folder"):
        stage(".", files, hidden=[home])


@pytest.mark.parametrize(
    ("name", "target"),
    [("op.json", "../a.json"), ("helper.py", "../a.py"), ("op.json", ".token.json"), ("op.json", "id_rsa")],
)
def test_a_link_that_leads_away_is_refused(stage, home, name, target):
    (home / target).write_text("hunter2")
    (home / name).symlink_to(target)
    with pytest.raises(FailureError, match=f"{name} is a link"):
        stage("op.py", {"op.py": "import helper"})


def test_a_model_without_inputs_finds_its_one_case_file(stage):
    files = {"model.py": "", "gelu.json": '{"inputs": []}', "package.json": "{}"}
    assert stage("model.py", files)[1] == ["gelu.json", "model.py"]


def test_a_folder_leaves_out_links_and_earlier_results(stage, home):
    os.mkfifo(home / "pipe")
    (home / "link").symlink_to(home.parent)
    kept = ["model.cases.jsonl", "model.py", "notes/a.md"]
    left = ["trace.md", "kernel/a.asc", "model_new_tilelang.py", ".env", "out/trace.md", "out/model.py"]
    assert stage(".", dict.fromkeys(kept + left, "")) == (Request("home", "model.py", "model.cases.jsonl"), kept)


@pytest.mark.parametrize(
    ("task", "files", "cases", "kind", "cause"),
    [
        ("op.py", {}, None, "no_model", "does not exist"),
        (".", {"a.py": "", "b.py": ""}, None, "no_model", "has no model.py"),
        ("op.py", {"op.py": ""}, "c.json", "bad_case", "does not exist"),
        ("op.py", {"op.py": "#" * (2**20 + 1)}, None, "too_large", "1 MiB"),
        (".", {"model.py": ""} | {str(n): "" for n in range(200)}, None, "too_large", "200 files"),
    ],
)
def test_bad_tasks_are_refused_with_the_cause(stage, task, files, cases, kind, cause):
    with pytest.raises(FailureError, match=cause) as caught:
        stage(task, files, cases)
    assert caught.value.failure.kind == kind


def test_a_huge_file_is_refused_before_it_is_copied(stage, home, tmp_path):
    with (home / "w.bin").open("wb") as file:
        file.truncate(staging.MAX_BYTES + 1)
    with pytest.raises(FailureError, match="256 MiB"):
        stage("op.py", {"op.py": "'w.bin'"})
    assert not (tmp_path / "run").exists()


def test_the_task_folder_has_case_files_under_both_names(stage, tmp_path):
    request, _ = stage("op.py", {"op.py": "source", "op.json": "own", "mine.jsonl": "given"}, "mine.jsonl")
    folder = RunFolder(tmp_path / "run")
    project.create(folder, request, folder.task)
    assert {name: (folder.task / name).read_text() for name in files_under(folder.task)} == {
        "model.py": "source",
        "model.json": "own",
        "op.json": "own",
        "model.cases.jsonl": "given",
        "mine.jsonl": "given",
    }


@pytest.mark.parametrize(("module", "file"), [("model", "model.py"), ("design", "design/__init__.py")])
def test_a_module_that_would_be_overwritten_is_refused(stage, tmp_path, module, file):
    request, _ = stage("op.py", {"op.py": f"import {module}", file: ""})
    with pytest.raises(FailureError, match="Rename it"):
        project.layout(RunFolder(tmp_path / "run"), request)
