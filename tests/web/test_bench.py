"""`opwright bench` runs a folder by itself, and goes on after a stop."""

import json

from msgspec.structs import replace

from tests.tasks.test_golden import GOLDEN, PROTO
from tests.web.server import SMALL_MODEL, upload
from webapp.batches import continuing, summary, unpacking
from webapp.runs.models import Run

CASES = "cases:\n- {case_id: 4, input_shape: [[70]], dtype: [float32], value_range: [-1, 1]}\n"
OPTIONS = {"target": "ascend950", "executor": "emulator", "author": "compiler"}


def test_it_runs_tasks_of_each_layout_and_prints_their_table(opwright, tmp_path):
    refused = SMALL_MODEL.replace("return ", "return torch.fft.rfft(x).real.sum() + ", 1)
    files = {"a/fft.py": refused, "b/blend/golden.py": GOLDEN, "b/blend/proto.yaml": PROTO, "b/blend/cases.yaml": CASES}
    for name, text in files.items():
        (tmp_path / "suite" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "suite" / name).write_text(text)
    done = opwright("bench", "suite", "--json", "--no-knowledge")
    table = json.loads(done.stdout)
    fft, blend = table["rows"]
    assert (done.returncode, table["totals"]["coverage"]) == (1, {"tasks": 2, "passed": 1, "refused": 1}), done.stderr
    assert "aten._fft_r2c" in fft["failure"] and "b/blend  passed (emulated)  1 / 1" in done.stderr
    assert blend["resources"]["peak_bytes"] > 2**27 and blend["timing"]["method"] == "model"

    delivered = opwright.home / f"runs/{blend['run']}/task"
    (verdict,) = json.loads((delivered / "verdicts.json").read_text())["cases"]
    assert verdict["name"] == "4" and "values of tag were not compared" in verdict["inputs_note"]
    assert (delivered / "golden.py").read_text() == GOLDEN


def test_only_what_did_not_end_or_pass_or_has_changed_runs_again(api, tmp_path):
    (suite := tmp_path / "suite").mkdir()
    for name in "abcde":
        (suite / f"{name}.py").write_text(SMALL_MODEL)

    def launch(keep):
        with unpacking.at_path(suite) as tree:
            table = summary.detail(continuing.launch_or_continue(None, tree, suite, keep, dict(OPTIONS)))
        return table.id, [row.run for row in table.rows]

    def end(runs, *statuses):
        for run, status in zip(Run.objects.filter(pk__in=runs).order_by("name"), statuses, strict=False):
            run.record(replace(run.result, status=status))

    batch, first = launch("ended")
    end(first, "passed", "passed", "failed", "running")
    (suite / "b.py").write_text(SMALL_MODEL + "# edited\n")
    same, second = launch("ended")
    assert same == batch and list(map(int.__eq__, first, second)) == [True, False, True, False, True]
    assert Run.objects.get(pk=first[3]).status == "cancelled"

    end(second, "passed", "passed", "failed", "passed", "errored")
    same, third = launch("passed")
    assert same == batch and list(map(int.__eq__, second, third)) == [True, True, False, True, False]
    end(third, *["passed"] * 5)
    assert launch("ended")[0] != batch


def test_a_cann_bench_task_is_uploaded_as_its_files(api):
    files = [upload("proto.yaml", PROTO), upload("cases.yaml", CASES)]
    answer = api.post("/api/v1/runs/", {"model": upload("golden.py", GOLDEN), "files": files})
    run = Run.objects.get(pk=answer.json()["id"])
    assert (run.name, run.request.model_file) == ("blend", "model.py")
