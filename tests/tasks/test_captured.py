"""Cases and weights from safetensors files: what is read, what is refused, and what is drawn in their place."""

import copy
import inspect
import json
import pickle
import re
from dataclasses import replace
from pathlib import Path

import pytest
import safetensors.torch
import torch
from safetensors.torch import save, save_file

from generator import workflow
from generator.contract import FailureError
from generator.tasks import stored
from generator.tasks.axes import Axes
from generator.tasks.captured import Captured
from generator.tasks.reference import Reference
from generator.workflow import project
from generator.workflow.folder import RunFolder

LINEAR = """
    class Model(nn.Module):
        def __init__(self, features):
            super().__init__()
            self.linear = nn.Linear(features, 3)
        def forward(self, x, mask=None, scale: float = 1.0, mode="none"):
            return self.linear(x) * scale
    def get_init_inputs():
        return [8]
"""
OWN_INPUTS = "    def get_inputs():\n        return [torch.randn(64, 8)]\n"
X = torch.randn(4, 8)
WEIGHTS = {"linear.weight": torch.randn(3, 8), "linear.bias": torch.randn(3)}


@pytest.fixture
def captured(load, tmp_path):
    def captured(tensors, metadata=None, source=LINEAR):
        (tmp_path / "real.safetensors").write_bytes(tensors if isinstance(tensors, bytes) else save(tensors, metadata))
        return load(source, "real.safetensors")

    return captured


def real(task, number=0):
    reference, inputs = Reference(task, task.cases[number], seed=1).as_captured(seed=1)
    return inputs, reference.expected([tensor.clone() for tensor in inputs]).own[0]


def test_the_documented_recipe_gives_the_layers_real_calls(load, tmp_path, monkeypatch):
    layer, outputs = load(LINEAR + OWN_INPUTS).model_class(8), []
    layer.register_forward_hook(lambda *call: outputs.append(call[-1]))
    batches = [torch.randn(8, rows) for rows in range(2, 13)]

    def network(batch):
        x = batch.relu().T  # not contiguous, and changed after the call
        layer(x, None, scale=0.1, mode="tanh")
        x.zero_()

    manual = (Path(__file__).parents[2] / "docs/tasks.md").read_text()
    recipe = re.search(r"## Captured tensors.*?```python\n(.*?)```", manual, re.DOTALL)[1]
    monkeypatch.chdir(tmp_path)
    modules = {module.__name__: module for module in (copy, inspect, safetensors, torch)}
    exec(recipe, modules | {"layer": layer, "network": network, "batches": batches})

    task = load(LINEAR + OWN_INPUTS, "real.safetensors")
    assert task.describe(task.cases[9]) == "x: float32[11, 8], mask=None, scale=0.1, mode='tanh'; Model(8)"
    assert {task.captured(case) for case in task.cases} == {"inputs and weights"}
    for number in (0, 10):
        torch.testing.assert_close(real(task, number)[1], outputs[number])


def test_keys_may_be_shared_lists_or_numbers(captured):
    source = """
        class Model(nn.Module):
            def forward(self, xs, bias, dim: int, dtype=None):
                return torch.cat(xs, dim) + bias
    """
    parts = {f"decode/xs.{n}": torch.full((1,), float(n)) for n in range(11)}
    tensors = parts | {"bias": torch.tensor(2.0), "prefill.xs.0": X, "prefill.dim": torch.tensor(1)}
    task = captured(tensors, {"dim": "0", "format": "pt", "prefill.dtype": "torch.float16"}, source)
    assert real(task)[1].tolist() == [n + 2 for n in range(11)]
    assert task.describe(task.cases[1]) == "xs=[float32[4, 8]], bias: float32[], dim=1, dtype=torch.float16"


def test_weights_beside_the_model_fix_only_their_own_sizes(load, tmp_path):
    save_file(WEIGHTS, tmp_path / "weights.safetensors")
    task = load(LINEAR + OWN_INPUTS)
    (case,), ((x,), output) = task.cases, real(task)
    torch.testing.assert_close(output, torch.nn.functional.linear(x, *WEIGHTS.values()))
    assert Axes(task, case, task.captured_slots(case)).lengths == (64,)
    assert [task.captured(case.resized(sizes)) for sizes in ([8, 5, 8], [9, 64, 9])] == ["weights", None]
    assert not load(LINEAR + OWN_INPUTS + "    MINE = 'weights.safetensors'").weights


def test_a_case_file_refers_to_tensors_which_are_staged_with_it(load, tmp_path):
    (tmp_path / "elsewhere/dump").mkdir(parents=True)
    save_file({"block7": X}, tmp_path / "elsewhere/dump/激活.safetensors")
    item = {"name": "x", "type": "tensor", "file": "dump/激活.safetensors", "key": "block7", "dtype": "fp32"}
    cases = tmp_path / "elsewhere/cases.jsonl"
    cases.write_text(json.dumps({"inputs": [item, {"name": "scale", "type": "attr", "value": 0.5}]}))
    load(LINEAR + OWN_INPUTS)
    workflow.stage_task(tmp_path / "model.py", cases, tmp_path / "run")
    task = load(LINEAR, "run/input/cases.jsonl")
    assert torch.equal(real(task)[0][0], X) and task.cases[0].args[2] == 0.5
    for change, message in [
        ({"key": "block8"}, "no tensor 'block8'.*Did you mean 'block7'"),
        ({"shape": [4, 9]}, r"line 1: 'block7' in .* is float32\[4, 8\]"),
        ({"file": "../x.safetensors"}, "beside the case file"),
        ({"file": "x.safetensors"}, "not among the task's files"),
    ]:
        cases.write_text(json.dumps({"inputs": [item | change]}))
        with pytest.raises(FailureError, match=message):
            load(LINEAR, "elsewhere/cases.jsonl")


def test_the_delivered_folder_keeps_its_captured_cases(load, tmp_path):
    load(LINEAR + OWN_INPUTS, name="head.py")
    save_file({"x": X} | WEIGHTS, tmp_path / "head.safetensors")
    request = workflow.stage_task(tmp_path / "head.py", tmp_path / "head.safetensors", tmp_path / "run")
    folder = RunFolder(tmp_path / "run")
    project.create(folder, request, folder.task)
    again = workflow.stage_task(folder.task, None, tmp_path / "again")
    assert again.cases_file == project.in_task_folder(request).cases_file == "model.cases.safetensors"
    task = load(LINEAR + OWN_INPUTS, again.cases_file and f"again/input/{again.cases_file}")
    assert task.captured(task.cases[0]) == "inputs and weights"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"masks": X}, "'masks' is neither an argument.*Did you mean 'mask'"),
        ({"1.x": X, "2.mask": X.clone()}, "forward needs 'x'.*'2.x'"),
        ({"x.1": X}, "'x.1' is out of place"),
        (WEIGHTS, "no tensor is named after an argument"),
        ({"x": X, "module.linear.bias": torch.ones(3)}, "Did you mean 'linear.bias'"),
        ({"x": X, "linear.bias": torch.ones(3)}, "lacks the model's 'linear.weight'"),
        ({"x": X, **WEIGHTS, "linear.bias": torch.ones(4)}, r"is float32\[4\], but the model's is float32\[3\]"),
        ({"x": X, **WEIGHTS, "linear.bias": torch.ones(3).half()}, r"is float16\[3\].*the dtype"),
        (save({"x": X})[:-1], "cut short"),
        (save({"x": X})[:20], "cut short"),
        (b"", "is empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "git lfs pull"),
        (pickle.dumps({"x": 1}), "is a pickle"),
        (b"PK\x03\x04" + bytes(60), "torch.save"),
        (b"<!doctype html>", "is not a safetensors file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_its_cause(captured, content, message):
    with pytest.raises(FailureError, match=message) as raised:
        captured(content)
    assert (raised.value.failure.kind, raised.value.failure.place) == ("bad_case", "real.safetensors")


def test_an_oversize_file_is_refused_unread(load, tmp_path):
    with (tmp_path / "big.safetensors").open("wb") as file:
        file.truncate(stored.MAX_FILE_BYTES + 1)
    with pytest.raises(FailureError, match="limit of 256 MiB"):
        load(LINEAR, "big.safetensors")
    with pytest.raises(FailureError, match=r"big\.safetensors has 256 MiB\. Capture fewer"):
        workflow.stage_task(tmp_path / "model.py", tmp_path / "big.safetensors", tmp_path / "run")


@pytest.mark.parametrize("seed", range(5))
def test_drawn_values_are_new_and_as_valid_as_the_captured(seed):
    def drawn(values, shape=None, extents=None):
        return replace(Captured.of(values), shape=shape or values.shape).draw(seed, extents)

    torch.manual_seed(seed)
    variance = torch.rand(6, 50).bfloat16() + 1
    assert not torch.equal(drawn(variance).flatten().sort().values, variance.flatten().sort().values)
    assert variance.min() <= drawn(variance, (9, 7)).min() <= drawn(variance, (9, 7)).max() <= variance.max()
    causal = torch.full((9, 9), -torch.inf).triu(1)
    assert set(drawn(causal).flatten().tolist()) == {0, -torch.inf} and drawn(causal).softmax(-1).isfinite().all()
    offsets = torch.tensor([0, 3, 3, 9, 20])
    assert torch.equal(drawn(offsets), offsets)
    labels = drawn(torch.tensor([-100, 19, 4, 19, 12]), (40,), extents=(20, 7))
    assert set(labels.tolist()) == {-100, 5, 4}
    order = drawn(torch.rand(3, 30).argsort(), (5, 11), extents=(30, 11))
    assert torch.equal(order.sort().values, torch.arange(11).expand(5, 11))
