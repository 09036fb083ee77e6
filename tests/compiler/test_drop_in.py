"""What the wheel's host code declares and returns, for kinds of model that need more than tensors in and out."""

import importlib
import itertools
import sys

import pytest
import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from generator import wheel
from generator.compiler.emit.runtime import load_module

NUMBERS = itertools.count()
UPDATE = """
    class Model(nn.Module):
        def forward(self, weights, gradient, rate):
            weights[1].sub_(gradient * rate)
            return weights[1], weights[1][2:]
"""


@pytest.fixture
def registered(build, monkeypatch):
    """The wheel's Python over the TileLang kernels, which spares a build of the wheel. Returns ModelNew and the op."""

    def register(source, *cases):
        operator, name = build(source, *cases), f"op{next(NUMBERS)}"
        for path, text in wheel.wheel_files("op", operator.design.drop_in, []).items():
            file = operator.folder / path.replace("kernel/python", f"opwright_{name}")
            file.parent.mkdir(exist_ok=True)
            file.write_text(
                text.replace("opwright_op", f"opwright_{name}")
                .replace("opwright.op(", f"opwright.{name}(")
                .replace("NAME = 'op'", f"NAME = '{name}'")
            )
        monkeypatch.syspath_prepend(operator.folder)
        importlib.import_module(f"opwright_{name}.host").kernels = operator.delivered.kernels
        new = load_module(operator.folder / wheel.MODEL).ModelNew()
        return operator, new, getattr(torch.ops.opwright, name).default

    return register


def copied(arguments):
    return tree_map_only(torch.Tensor, torch.clone, arguments)


@pytest.mark.parametrize(
    ("source", "case", "schema"),
    [
        (
            UPDATE,
            [[torch.randn(9), torch.randn(70)], torch.randn(70), 0.5],
            "(Tensor(a0!)[] weights, Tensor gradient, Scalar rate) -> Tensor",
        ),
        ("x: torch.nonzero(x)", [torch.randn(70) > 0], "(Tensor x) -> Tensor"),
        ("x, dim: torch.max(x, dim)", [torch.randn(1, 70), 0], "(Tensor x, Scalar dim) -> (Tensor, Tensor)"),
        (
            "x, by: [x * by['k'][0]] * 2",
            [torch.randn(70), {"k": [2.5], "tag": None}],
            "(Tensor x, Tensor[] other_tensors, Scalar[] other_numbers, str others) -> (Tensor, Tensor)",
        ),
    ],
)
def test_the_operator_and_its_fake_agree_with_the_model(registered, source, case, schema):
    operator, new, op = registered(source, case)
    assert str(op._schema).endswith(schema)
    compiled = torch.compile(new, backend="aot_eager", fullgraph=True, dynamic=True)
    for model in (new, compiled):
        ours, theirs = copied(case), copied(case)
        got, wanted = model(*ours), operator.model_class()(*theirs)
        tensors = [[x for x in tree_leaves(each) if torch.is_tensor(x)] for each in ([got, ours], [wanted, theirs])]
        torch.testing.assert_close(*tensors)
    if "others" not in schema:
        assert set(torch.library.opcheck(op, copied(case)).values()) == {"SUCCESS"}


def test_another_operators_wheel_is_refused(registered):
    operator, _, op = registered("x: x + 1", [torch.randn(3)])
    sys.modules[f"opwright_{op.name().partition('::')[2]}.host"].BUILD = "another"
    with pytest.raises(ImportError, match="another operator's"):
        load_module(operator.folder / wheel.MODEL)
