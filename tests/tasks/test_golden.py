"""cann-bench task folders: proto.yaml, golden.py and a table of cases."""

import csv
import math
import sys

import pytest
import torch

from generator.contract import FailureError
from generator.judge.data import EXPECTED, INPUTS
from generator.judge.jobs.describing import trial_of
from generator.judge.jobs.drawing import _Drawer
from generator.tasks import load_task
from generator.tasks.observation import observe, observe_if_valid
from generator.tasks.reference import Reference
from generator.workflow import stage_task

PROTO = """\
operator:
  name: Blend
  schema: blend(Tensor x, Tensor? bias, Tensor[] extras, float scale, str mode) -> (Tensor y, Tensor tag)
  attrs: [{name: scale, type: Float}, {name: mode, type: String}]
  inputs: [{name: x}, {name: bias, optional: true}, {name: extras, is_list: true}]
  outputs: [{name: y}, {name: tag, compare: false}]
  precision_thresholds: {float16: 0.5}
"""
GOLDEN = """\
import torch

SCALE = 0.5

def blend(x, mode="1", bias=None, extras=None, *, scale=SCALE):
    return x * scale + (0 if bias is None else bias), -x
"""
YAML = """\
cases:
- case_id: 7
  input_shape: [[4, 50], null, [[3], [2, 2]]]
  dtype: [float16, null, [int8, bool]]
  attrs: {scale: 1e-2, mode: "2", for_another_tool: 1}
  value_range: [[-inf, .inf], null, [[-128, 127], [1, 1]]]
- case_id: 3
  input_shape: [[40, 50], [50]]
  dtype: [bfloat16]
  attrs: {scale: 2}
  value_range: [nan, nan]
"""
CSV = """\
operator,case_id,input_shape,dtype,attrs,value_range,note
Blend,7,"[[4, 50], null, [[3], [2, 2]]]","[""float16"", null, [""int8"", ""bool""]]","{""scale"": 0.01, ""mode"": ""2""}","[[""-inf"", Infinity], null, [[-128, 127], [1, 1]]]",
Blend,3,"[[40, 50], [50]]","[""bfloat16""]","{""scale"": 2}","[NaN, NaN]",备注
"""  # noqa: E501
SEMICOLONS = "\n".join(map(";".join, csv.reader(CSV.splitlines())))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))

    def written(files={}):  # noqa: B006
        (tmp_path / "blend").mkdir()
        for name, text in ({"proto.yaml": PROTO, "golden.py": GOLDEN, "cases.yaml": YAML} | files).items():
            if text is not None:
                (tmp_path / "blend" / name).write_text(text, encoding="utf-8-sig", newline="\r\n")
        return tmp_path / "blend"

    return written


def loaded(task):
    request = stage_task(task, None, task.parent / "run")
    return load_task(task.parent / "run/input", request.model_file)


@pytest.mark.parametrize(
    "files", [{}, {"cases.yaml": None, "cases.csv": CSV}, {"cases.yaml": None, "cases.csv": SEMICOLONS}]
)
def test_cases_keep_their_ids_and_their_special_values(folder, files):
    task = loaded(folder(files))
    assert {case.name: task.describe(case) for case in task.cases} == {
        "3": "x: bfloat16[40, 50], mode='1', bias: bfloat16[50], extras=None, scale=2.0",
        "7": "x: float16[4, 50], mode='2', bias=None, extras=[int8[3], bool[2, 2]], scale=0.01",
    }
    assert 0.4 < Reference(task, task.case("3"), 0).draw(1)[0].isnan().float().mean() < 0.6
    x, _, flags = Reference(task, task.case("7").resized([2, 20, 3, 2, 2]), 0).draw(1)
    assert x.flatten()[[0, 1, -2, -1]].tolist() == [-math.inf, -math.inf, math.inf, math.inf]
    assert x.flatten()[2:-2].abs().max() <= 1 and flags.all()


def test_a_size_that_the_input_hook_rejects_is_not_proposed(folder):
    hook = "def get_input(x, bias, extras, **others):\n    return [x[:40], bias, extras]"
    task = loaded(folder({"golden.py": GOLDEN + hook}))
    case = task.case("3")
    assert [bool(observe_if_valid(task, case.resized([rows, 50, 50]))) for rows in (39, 41)] == [True, False]


def test_the_hooks_make_inputs_legal_and_give_the_truth(folder):
    hooks = """
def get_input(x, bias, extras, scale=0, **others):
    return [x.nan_to_num(scale), bias, extras]
def blend_oracle(x, **others):
    assert x.dtype is torch.float64
    return x + 1, x
def get_output(y, tag, scale, **others):
    return y / scale
"""
    task = loaded(folder({"golden.py": GOLDEN + hooks}))
    reference = Reference(task, case := task.case("3"), 0)
    inputs = reference.draw(0)
    assert not inputs[0].isnan().any() and inputs[0].max() == 2
    assert torch.equal(reference.expected(inputs).golden[0], (inputs[0].double() + 1).bfloat16())
    assert reference.model.postprocess_output((8, 0), case.arguments(inputs)) == 4


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"cases.yaml": YAML.replace("scale: 2", "Scale: 2")}, "cases.yaml, line 7: .*Did you mean 'scale'"),
        ({"cases.yaml": YAML.replace("case_id: 3", "case_id: 7")}, "line 7: the case_id 7 is also on line 2"),
        ({"cases.yaml": YAML.replace("127", "128")}, r"line 2: the range \[-128, 128\] does not fit"),
        ({"cases.yaml": YAML.replace("  dtype: [bf", "\tdtype: [bf")}, "cases.yaml:9: .*not tabs"),
        ({"cases.yaml": None, "cases.csv": "Blend\n" + CSV}, "line 1: .*a header that names `case_id`"),
        ({"cases.yaml": None}, "no cases.yaml or cases.csv"),
        ({"golden.py": "def other(x): ..."}, "golden.py has no function 'blend'"),
        ({"golden.py": "\ndef blend(x)"}, "golden.py:2: SyntaxError"),
        ({"proto.yaml": "name: Blend"}, "no `operator`"),
    ],
)
def test_a_bad_folder_is_refused_with_its_cause(folder, files, message):
    with pytest.raises(FailureError, match=message):
        loaded(folder(files))


@pytest.mark.parametrize(("outputs", "uncompared"), [("{name: y}", [1]), ("{name: y, compare: false}", [])])
def test_some_output_is_always_compared(folder, outputs, uncompared):
    task = loaded(folder({"proto.yaml": PROTO.replace("{name: y}", outputs)}))
    for name in (INPUTS, EXPECTED):
        (task.folder.parent / name).mkdir()
    trial = trial_of(task, case := task.case("3"), observe(task, case), "own")
    assert _Drawer(task, trial, 0, task.folder.parent).draw_all().uncompared == uncompared
