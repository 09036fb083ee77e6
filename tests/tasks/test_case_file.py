import json

import pytest
import torch

from generator.contract import FailureError

MODEL = "class Model(nn.Module):\n    def forward(self, x, y=None, alpha=1.0, dim=0): return x\n"
READS_ITS_FILE = """
import json, os
def get_input_groups():
    lines = open(os.path.join(os.path.dirname(__file__), "NAME")).readlines()
    return [[torch.ones(json.loads(line)["inputs"][0]["shape"])] for line in lines]
"""


def tensor(name="x", dtype="float32", shape=(4, 8), **more):
    return {"name": name, "type": "tensor", "required": True, "dtype": dtype, "shape": shape, **more}


def attr(name, dtype, value):
    return {"name": name, "type": "attr", "dtype": dtype, "value": value}


def line(*items):
    return json.dumps({"inputs": items, "id": 7})


@pytest.fixture
def read(load, tmp_path):
    def read(text, model=MODEL, given="cases.json"):
        (tmp_path / "cases.json").write_bytes(text.encode())
        return load(model, given)

    return read


@pytest.mark.parametrize(
    ("items", "described"),
    [
        ([tensor(dtype="bf16", shape=[])], "x: bfloat16[], y=None, alpha=1.0, dim=0"),
        ([attr("alpha", "float", 2), tensor(dtype="fp16")], "x: float16[4, 8], y=None, alpha=2.0, dim=0"),
        (
            [tensor(), tensor("y", shape=None), attr("dim", "None", None)],
            "x: float32[4, 8], y=None, alpha=1.0, dim=None",
        ),
        ([tensor("self", "int8"), attr("to", "dtype", "bf16")], "x: int8[4, 8], y=torch.bfloat16"),
        (
            [{"name": "x", "type": "tensor_list", "dtype": "bool", "shapes": [[1], [2]], "dim": -1}],
            "x=[bool[1], bool[2]], y=None, alpha=1.0, dim=-1",
        ),
        (
            [tensor(), {"name": "alpha", "type": "scalar", "dtype": "fp32", "shape": None, "range_values": [1, 4]}],
            "x: float32[4, 8], y=None, alpha=2.5, dim=0",
        ),
    ],
)
def test_items_become_arguments(read, items, described):
    task = read(line(*items))
    assert task.describe(task.cases[0]) == described


def test_ranges_are_inclusive_values_literal_and_tensors_independent(read):
    lines = [
        line(tensor("x", "int64", [500], range=[2, 4]), tensor("y", "int32", [2], value=[7, 9])),
        line(tensor("x"), tensor("y"), attr("dim", "tuple", [0, 1])),
    ]
    first, second = read("\n".join(lines)).cases
    assert [recipe.draw(1).unique().tolist() for recipe in first.inputs] == [[2, 3, 4], [7, 9]]
    assert not torch.equal(*(recipe.draw(1) for recipe in second.inputs))
    assert second.args[3] == (0, 1)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + line(tensor()) + "\r\n\r\n" + line(tensor(shape=[3])) + "\r\n",
        json.dumps([{"inputs": [tensor()]}, {"inputs": [tensor(shape=[3])]}], indent=2),
        json.dumps({"inputs": [tensor()]}, indent=2) + json.dumps({"inputs": [tensor(shape=[3])]}, indent=2),
    ],
)
def test_a_file_may_be_saved_in_any_usual_way(read, text):
    assert [case.inputs[0].shape for case in read(text).cases] == [(4, 8), (3,)]


@pytest.mark.parametrize(
    ("bad", "words"),
    [
        (line(tensor())[:-1], "not valid JSON"),
        (line(tensor(dtype="float17")), "unknown dtype 'float17'"),
        (line(tensor(shape=[4, -1])), "shape[1]"),
        (line(tensor(range=[3, 1])), "above its end"),
        (line(tensor(), attr("dim", "int", "last")), "'dim' is declared int"),
        (line(attr("dim", "int", 1)), "'x'"),
        (line(tensor("input"), attr("dim", "int", 1)), "'dim' is out of place"),
        (line(tensor(shape=[2**40, 2**40])), "overflow"),
        ('{"input": []}', "`inputs`"),
    ],
)
def test_a_bad_line_is_named(read, bad, words):
    with pytest.raises(FailureError) as raised:
        read(f"{line(tensor())}\n\n{bad}\n{line(tensor())}\n")
    assert (raised.value.failure.kind, raised.value.failure.place) == ("bad_case", "cases.json:3")
    assert words in raised.value.failure.message


@pytest.mark.parametrize(
    ("text", "words"),
    [("{}" + " " * 2**23, "8 MiB"), ((line(tensor()) + "\n") * 1001, "1,000 cases")],
    ids=["bytes", "cases"],
)
def test_limits_are_stated(read, text, words):
    with pytest.raises(FailureError, match=words):
        read(text)


def test_a_model_with_no_input_function_uses_the_file_beside_it(read):
    assert len(read(line(tensor()), given=None).cases) == 1


def test_a_given_file_wins_over_the_input_function(read):
    model = MODEL + READS_ITS_FILE.replace("NAME", "cases.json")
    assert read(line(tensor(dtype="fp16")), model, given=None).cases[0].inputs[0].dtype == torch.float32
    assert read(line(tensor(dtype="fp16")), model).cases[0].inputs[0].dtype == torch.float16


def test_an_input_function_that_lost_its_file_falls_back_on_the_one_beside_it(read):
    assert len(read(line(tensor()), MODEL + READS_ITS_FILE.replace("NAME", "old_name.json"), given=None).cases) == 1


def test_a_bad_line_is_named_even_when_the_model_reads_the_file(read):
    with pytest.raises(FailureError, match=r"cases\.json, line 2"):
        read(line(tensor()) + "\n{oops}\n", MODEL + READS_ITS_FILE.replace("NAME", "cases.json"), given=None)
