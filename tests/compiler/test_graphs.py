"""Graphs of several kernels: what is fused, what is shared, and the workspace between them."""

import re
from typing import get_args

import pytest
import torch
from torch import randn

from generator.compiler import compile_operator
from generator.compiler.lowering import RULES
from generator.contract import FailureError, Paradigm, Profile
from generator.gates import check_design
from generator.gates.topics import topics_for
from tests.compiler.operators import Written

STEPS = """
class Model(nn.Module):
    def forward(self, x):
        for _ in range({count}):
            {step}
        return x
"""


def texts(operator):
    return {kernel.code.text for choices in operator.variants[0].launches for kernel in choices}


def test_a_sum_its_norm_and_the_norms_scale_leave_one_kernel(build):
    source = """
    class Model(nn.Module):
        def forward(self, x, y):
            total = x + y
            scale = total.square().mean(-1).rsqrt()
            return total * scale[:, None], scale, total
    """
    operator = build(source, [randn(5, 70), randn(5, 70)])
    host = (operator.folder / "model_new_tilelang.py").read_text()
    assert host.partition("def variant_2")[0].count("kernels.build_") == 2  # resident or streamed
    for shape in [(130, 70), (1, 1), (3, 20_001)]:
        operator.check(randn(shape), randn(shape))


def test_a_whole_tensor_is_reduced_on_all_cores(build):
    operator = build("x: (x / x.norm(), (x > 0).sum())", [randn(300, 300)])
    design = (operator.folder / "design/PERF_DESIGN.md").read_text()
    assert "64 of 64 cores have work" in design
    for shape in [(1200, 1001), (1, 1), (7, 300)]:
        operator.check(randn(shape))


def test_a_group_norm_and_what_follows_it_stay_in_registers(build):
    operator = build("x, w: F.group_norm(x, 4, w).relu() * w[:, None]", [randn(2, 8, 70), randn(8)])
    assert operator.forms == ["elementwise", "row"]
    operator.check(randn(3, 12, 131), randn(12))


def test_repeated_steps_share_kernels_and_workspace(build):
    step = "x = x / x.sum(0, keepdim=True); x = x / x.sum(1, keepdim=True)"
    case = [torch.rand(6, 7)]
    operator = build(STEPS.format(count=12, step=step), case, probes=[case])
    assert len(operator.design.kernels) <= 3
    host = (operator.folder / "model_new_tilelang.py").read_text()
    assert len(re.findall(r"workspace\w* = torch.empty", host.partition("def variant_2")[0])) == 2
    operator.check(torch.rand(9, 70))


def test_a_pooled_tensor_is_stored_before_it_is_summed_on_all_cores(interpret):
    (variant,) = interpret("x: F.max_pool2d(x, 3, 2, 1).sum()", [randn(4, 300, 300)]).variants
    assert [kernel.schedule.form for kernel, *_ in variant.launches][-2:] == ["row", "row"]


def test_the_members_of_a_list_share_a_kernel(interpret):
    def kernels(length):
        return texts(interpret("xs: [x.relu() * 2 for x in xs]", [[randn(3 + n, 9) for n in range(length)]]))

    assert len(kernels(4)) == 1


@pytest.mark.parametrize(("step", "count"), [("x = x[::2] + x[1::2].flip(0)", 10), ("x = (x * 0.9).sin() + 1", 70)])
def test_no_expression_outgrows_a_kernel(interpret, step, count):
    operator = interpret(STEPS.format(count=count, step=step), [randn(4096)])
    assert 1 < len(operator.variants[0].launches) < 10
    assert max(text.count("\n") for text in texts(operator)) < 500


def test_a_fault_in_a_rule_is_ours_and_names_the_line(interpret, monkeypatch):
    monkeypatch.setitem(RULES, "relu", lambda builder, x: x.shape[9])
    with pytest.raises(FailureError, match=r"model.py:\d+: .* lowering aten.relu \(IndexError") as raised:
        interpret("x: x.relu()", [randn(3)])
    assert raised.value.failure.kind == "internal"


def test_a_refusal_names_the_operator_that_the_model_called(interpret):
    with pytest.raises(FailureError, match=r"does not cover aten.det \(its step"):
        interpret("x: torch.det(x)", [randn(3, 3)])


@pytest.mark.parametrize("forward", ["x: x[:, :1].softmax(1)", "x: x.cumsum(1).argmax(1)"])
def test_the_design_speaks_of_every_paradigm(tmp_path, forward):
    profile = Profile(path="complex", family="other", paradigms=list(get_args(Paradigm)), operators=[], dtypes=[])
    model = Written(tmp_path / "task", forward, ())
    topics = [topic.title for topic in topics_for(profile)]
    design = compile_operator(
        "op", model.examples([[randn(4, 5)]]), "complex", model.folder, model.folder, None, topics
    )
    assert check_design({name: (model.folder / name).read_text() for name in design.files}, profile).problems == []
