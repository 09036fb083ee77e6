"""Real runs through the compiler, the emulator and the judge."""

import json
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from generator import workflow
from generator.workflow import terminal

CHECKOUT = Path(__file__).parents[2]
FROM_ITS_OWN_NAME = """
    import json, os, torch

    class Model(torch.nn.Module):
        def forward(self, x):
            return torch.relu(x) * 3.25

    def get_input_groups():
        with open(os.path.splitext(__file__)[0] + ".json") as lines:
            return [[torch.randn(json.loads(line)["inputs"][0]["shape"])] for line in lines]
"""
GATHER = """
    import torch

    class Model(torch.nn.Module):
        def forward(self, x, index):
            return torch.gather(x, 1, index)

    def get_inputs():
        return [torch.randn(5, 40), torch.randint(0, 40, (5, 9))]
"""


def case_line(shape):
    return json.dumps({"inputs": [{"name": "x", "type": "tensor", "dtype": "float32", "shape": shape}]}) + "\n"


@pytest.fixture(scope="module")
def finished(new_run):
    context = new_run(FROM_ITS_OWN_NAME, {"3_Scale.json": "".join(case_line([n, 30 + n]) for n in range(2, 14))})
    assert workflow.run_all(context).failure is None
    return context


def test_the_result_covers_every_case(finished):
    result = workflow.result(finished.folder)
    assert (result.status, result.path, result.executed_on, result.attempts) == ("passed", "complex", "emulator", 1)
    assert result.cases.passed == result.cases.total == 12
    assert result.unseen_sizes.passed == result.unseen_sizes.total > 0
    assert result.timing.method == "model"
    assert (result.cards.used, result.cards.written) == (["tails"], ["lesson"])
    [evidence] = finished.knowledge.evidence
    assert (evidence.family, evidence.cases, evidence.failure_kind) == ("elementwise", result.cases, None)
    assert evidence.schedules


def test_each_phase_is_recorded_with_its_log_and_files(finished):
    state = workflow.read_state(finished.folder)
    assert [record for record in finished.recorder.records if record.status != "running"] == state.phases
    assert any(record.number == 4 and "Judged" in record.summary for record in finished.recorder.records)
    for phase in state.phases:
        assert phase.summary in (finished.folder / "logs" / f"{phase.number}.log").read_text()
    assert {name for phase in state.phases for name in phase.files} == set(
        workflow.files_under(finished.folder / "task")
    )
    assert state.job_times["generator.workflow.jobs:write_design"].jobs == 1


def test_the_documents_say_what_is_estimated_and_emulated(finished):
    task = finished.folder / "task"
    performance = json.loads((task / "performance.json").read_text())
    assert [case["case"] for case in performance["per_case"]] == list(range(12))
    assert "estimate" in performance["timing_method"]
    assert performance["geomean_speedup"] is None
    assert performance["geomean_asc_us"] == workflow.result(finished.folder).timing.geomean_us
    assert len(json.loads((task / "verdicts.json").read_text())["cases"]) == 12
    selected = {choice.case for choice in workflow.read_state(finished.folder).selection}
    assert {path.stem for path in (task / "timelines").iterdir()} == selected
    trace = (task / "trace.md").read_text()
    for fact in ("PASS (emulated)", "Estimated, not measured", "eval", "`tails`", "`lesson`", "阶段二: AscendC"):
        assert fact in trace


def test_the_readme_example_runs_under_the_emulator(finished, tmp_path):
    terminal.report(finished.folder, tmp_path, as_json=True)
    example = re.search(r"```python\n(.*?)```", (tmp_path / "README.md").read_text(), re.DOTALL)[1]
    (tmp_path / "try_it.py").write_text(example + "torch.testing.assert_close(actual.cpu(), expected)\n")
    command = [sys.executable, "-m", "generator.emulator", tmp_path / "try_it.py"]
    done = subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_the_delivered_folder_is_a_task(finished, new_run):
    context = new_run(finished.folder / "task")
    assert [workflow.run_phase(number, context).status for number in range(3)] == ["passed"] * 3
    assert workflow.result(context.folder).cases.total == 12


def test_a_crashed_phase_starts_over_and_a_finished_one_does_not(new_run):
    class Crashing:
        parallelism = 1

        def run(self, job, returns):
            context.sandbox.run(job, returns)
            raise KeyboardInterrupt

    context = new_run(use_knowledge=False)
    for number in range(len(workflow.PHASES)):
        if number in (0, 3, 4, 6):
            with pytest.raises(KeyboardInterrupt):
                workflow.run_phase(number, replace(context, sandbox=Crashing()))
            assert workflow.result(context.folder).status == "running"
        assert workflow.run_phase(number, context) == workflow.run_phase(number, context)
    result = workflow.result(context.folder)
    assert (result.status, result.attempts, result.cases.passed) == ("passed", 1, 1)
    assert context.knowledge.profiles == context.knowledge.evidence == []


def test_the_simple_path_is_reviewed_and_a_broken_knowledge_base_fails_nothing(new_run):
    context = replace(new_run(GATHER), knowledge=object())
    result = workflow.run_all(context)
    assert (result.failure, result.status, result.path) == (None, "passed", "simple")
    assert workflow.read_state(context.folder).phases[7].status == "errored"
    assert workflow.files_under(context.folder / "task" / "docs") == [
        "DESIGN.md",
        "PLAN.md",
        "REVIEW.md",
        "WALKTHROUGH.md",
    ]
    assert "Held on" in (context.folder / "task" / "docs" / "REVIEW.md").read_text()
    assert "PASS (emulated)" in (context.folder / "task" / "trace.md").read_text()


def test_a_wrong_kernel_fails_and_is_still_delivered(new_run, capsys):
    context = new_run()
    for number in range(4):
        workflow.run_phase(number, context)
    design = context.folder / "task" / "attempts" / "1" / "design" / "tile_level" / "scale.py"
    design.write_text(design.read_text().replace("3.25", "3.5"))
    result = workflow.run_all(context)
    assert (result.status, result.failure.failure_class, result.failure.case) == ("failed", "D", "1")
    assert result.timing is None
    assert list((context.folder / "task" / "kernel").rglob("*.asc"))
    assert terminal.report(context.folder, None, as_json=False) == 1
    assert "Case 1: x: float32[7, 33]" in capsys.readouterr().out
