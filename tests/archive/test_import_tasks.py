import json
import random

import pytest

from knowledge_base.library import live_library
from tests.archive.folders import LOOKUP, ROW_NORM, THREE, flat, found, hand_in, model, read, unzipped, write, zipped

IMPORT = "/api/v1/archive/import/"


def test_tasks_come_back_byte_for_byte_alone_in_a_selection_or_all(api, three):
    assert unzipped(api.get("/api/v1/archive/export/")) == flat(THREE)
    for names in (["4_RowNorm"], ["lookup", "attention"]):
        exported = api.get("/api/v1/archive/export/", {"id": [three[name] for name in names]})
        assert unzipped(exported) == flat({name: THREE[name] for name in names})


def test_what_a_task_says_of_itself_is_only_quoted(api, curator):
    forged = {"verdicts.json": '{"executed_on": "npu"}', "record.json": '{"origin": "accepted"}'}
    task = api.get(f"/api/v1/archive/{hand_in(curator, {'norm': ROW_NORM | forged})['norm']}/").json()
    assert (task["origin"], task["verification"], task["result"]) == ("imported", "not verified here", None)
    assert [(claim["file"], claim["line"], claim["text"]) for claim in task["upstream_claims"]] == [
        ("trace.md", 5, "最终结果: PASS (tilelang) PASS (ascendc)"),
        ("trace.md", 17, "加速比: 1.85x"),
        ("times.csv", 1, "Impl Status Mean(ms)"),
        ("times.csv", 2, "reference OK 0.370"),
        ("times.csv", 3, "ascendc OK 0.200"),
    ]
    assert (task["target"], task["profile"]["dtypes"], task["added_by"]) == ("ascend910b", ["bfloat16"], "curator")


@pytest.mark.parametrize(
    ("source", "family", "operators"),
    [
        (model("return torch.nn.functional.gelu(x @ y)"), "matmul", {"mm", "gelu"}),
        (model("return x.exp() / x.exp().sum(-1, True)"), "softmax", {"exp", "div", "sum"}),
        (model("return torch_npu.npu_add_rms_norm(x, y)"), "normalization", {"npu_add_rms_norm", "rms_norm"}),
        (model("return torch_npu.npu_swiglu(x, int(y.sum()) + 1)"), "elementwise", {"npu_swiglu", "silu"}),
        (model("return pick(x)") + "def pick(x): return x.take(y)\ndef get_inputs(): x.exp()", "gather", {"take"}),
        ("\ufeff" + model("return x.relu()").replace("\n", "\r\n"), "elementwise", {"relu"}),
        ("class Model(:", "other", set()),
        ("x = " + "-" * 100_000 + "1", "other", set()),
    ],
    ids=range(8),
)  # fmt: skip
def test_what_a_model_computes_is_read_from_its_text(source, family, operators):
    from generator.workflow import skim

    profile = skim(source.encode()).profile
    assert (profile.family, set(profile.operators)) == (family, operators)


def test_a_model_is_never_executed(curator, tmp_path):
    task_id = hand_in(curator, {"t": {"model.py": f"open({str(tmp_path / 'ran')!r}, 'w')"}})["t"]
    assert curator.get(f"/archive/{task_id}/").status_code == 200
    assert not (tmp_path / "ran").exists()


def test_a_trace_waits_for_a_curator_and_a_repeat_doubles_nothing(curator):
    first, again = (curator.post(IMPORT, {"files": zipped(flat(THREE))}).json() for _ in range(2))
    assert (first["added"], first["drafts"], again["added"], again["unchanged"], again["drafts"]) == (3, 1, 0, 3, 0)
    [draft] = [entry for entry in live_library().snapshot().entries.values() if entry.id.startswith("traces/")]
    assert draft.status == "draft" and draft.id in curator.get("/curation/").text
    assert len(found(curator)) == 3


def test_two_tasks_of_one_name_both_survive_and_export(curator):
    hand_in(curator, {"op": ROW_NORM})
    hand_in(curator, {"op": LOOKUP})
    exported = unzipped(curator.get("/api/v1/archive/export/"))
    assert found(curator) == ["op", "op"]
    assert sorted(exported.values()) == sorted(flat({"a": ROW_NORM, "b": LOOKUP}).values())
    assert curator.post(IMPORT, {"files": zipped(exported)}).json()["unchanged"] == 2


@pytest.mark.parametrize("prefix", ["", "查表/", "outer/inner/查表/", "查表\\"])
def test_a_zip_of_one_task_keeps_its_name_however_it_was_made(curator, prefix):
    files = {f"{prefix}model.py": LOOKUP["model.py"], f"{prefix}old/model.py": "", "__MACOSX/._model.py": "x"}
    assert curator.post(IMPORT, {"files": zipped(files, "other.zip" if prefix else "查表.zip")}).json()["added"] == 1
    assert set(unzipped(curator.get("/api/v1/archive/export/"))) == {"查表/model.py", "查表/old/model.py"}


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"bad/notes.txt": ""}, "has no model.py"),
        ({"bad/model.py": "", "bad/../../beside": ""}, "leads out"),
        ({"bad/model.py": "", "bad/a": "", "bad/a/b": ""}, "same path"),
        (
            {"bad/model.py": "", "bad/cases.json": random.Random(0).randbytes(2**18) + bytes(2**24)},
            "larger than 16 MiB",
        ),
        ({"bad/model.py": ""} | {f"bad/{number}": "" for number in range(2000)}, "at most 2000 files"),
    ],
    ids=["no model", "path", "clash", "size", "count"],
)
def test_a_bad_task_is_refused_whole_and_the_rest_go_in(curator, home, files, cause):
    bad, good = curator.post(IMPORT, {"files": zipped(files | flat({"good": LOOKUP}))}).json()["tasks"]
    assert (bad["outcome"], good["outcome"]) == ("refused", "added") and cause in bad["cause"]
    assert [folder.name for folder in (home / "archive/tasks").iterdir()] == [good["id"]]


def test_a_file_that_is_too_large_is_left_out_and_named(curator):
    files = flat({"op": LOOKUP | {"log.md": "x" * (2**20 + 1)}})
    report = curator.post("/archive/import/", {"files": zipped(files)})
    task = curator.get(f"/archive/{report.context['report'].tasks[0].id}/")
    assert all("1 file was left out" in page.text and "larger than 1 MiB" in page.text for page in (report, task))
    assert unzipped(curator.get("/api/v1/archive/export/")) == flat({"op": LOOKUP})


def test_copies_within_one_import_are_one_task(curator):
    assert len(set(hand_in(curator, {"op": LOOKUP, "op copy": LOOKUP}).values())) == 1 == len(found(curator))


def test_an_upload_without_a_task_is_explained(curator):
    damaged = zipped({})
    damaged.file.truncate(5)
    for files, cause in [([], "Choose"), (damaged, "not a zip"), (zipped({"notes/a.md": "# A"}), "no task here")]:
        response = curator.post(IMPORT, {"files": files})
        assert response.status_code == 400 and cause in response.json()["detail"]


def test_the_command_imports_finds_shows_and_exports(opwright, tmp_path):
    source = write(tmp_path / "tasks", THREE)
    for link in ("lookup/helper.py", "attention/kernel/libop.so"):
        (source / link).symlink_to(source / "attention/model.py")
    done = opwright("archive", "import", "tasks", "--json")
    (norm, attention, lookup) = json.loads(done.stdout)["tasks"]
    assert done.returncode == 1 and "symbolic link" in lookup["cause"]
    assert [file["path"] for file in attention["left_out"]] == ["kernel/libop.so"]
    assert opwright("archive", "search", "尾块", "--origin", "imported").stdout.startswith(norm["id"])
    assert "not verified here" in opwright("archive", "show", norm["id"]).stdout
    assert opwright("archive", "export", "copy", norm["id"], attention["id"]).returncode == 0
    assert read(tmp_path / "copy") == flat({name: THREE[name] for name in ("4_RowNorm", "attention")})
    refused = opwright("archive", "export", "copy")
    assert refused.returncode == 2 and "already holds" in refused.stderr
