"""Only a float at a rounding boundary gives an integer output a second right value."""

import pytest
import torch

from generator.contract import FailureError
from generator.tasks.reference import Reference


def expected_of(function, result, inputs="torch.randn(300, 400)"):
    task = function("x", result, inputs)
    reference = Reference(task, task.cases[0], seed=0)
    (x,) = reference.draw(seed=1)
    return x, reference.expected([x.clone()])


@pytest.mark.parametrize("inputs", ["torch.randn(300, 400)", "torch.randn(1500, 1501)"])
def test_neighbours_are_rare_and_lie_at_boundaries(function, inputs):
    x, expected = expected_of(function, "(x * 30.1).round().clamp_(-128, 127).to(torch.int8).t()", inputs)
    golden, other, scaled = expected.golden[0].int(), expected.neighbours[0].int(), x.double().t() * 30.1
    differs = other != golden
    assert 0 < differs.float().mean() < 0.002 and (other - golden).abs().max() == 1
    assert ((scaled - (golden + other) / 2)[differs].abs() < 0.003).all()
    assert ((expected.own[0] == golden) | (expected.own[0] == other)).all()


def test_truncating_does_not_pass_for_rounding_even_in_bfloat16(function):
    x, expected = expected_of(function, "(x * 20.1).round().to(torch.int8)", "torch.randn(9999, dtype=torch.bfloat16)")
    truncated = (x.float() * 20.1).to(torch.int8)
    assert ((truncated != expected.golden[0]) & (truncated != expected.neighbours[0])).float().mean() > 0.25


@pytest.mark.parametrize(
    "result",
    [
        "x.argmax(-1)",
        "x.argmax(-1).float().long()",
        "(x * 30.1).round().argmax(-1)",
        "x.round().int()",
        "(x * 30.1).round()",
        "(x * 30.1).round() > 3",
    ],
)
def test_indices_exact_values_floats_and_bools_have_none(function, result):
    assert expected_of(function, result)[1].neighbours == {}


def test_numpy_calls_are_repeated_in_float64(function):
    result = "torch.from_numpy(x.numpy().cumsum(dtype='float16'))"
    _, expected = expected_of(function, result, "torch.ones(4096, dtype=torch.half)")
    assert expected.golden[0][-1] == 4096


@pytest.mark.parametrize(
    "result", ["(x * 300.1).round().roll(1).int()", "(x * 30.1).relu().floor().int()", "(x * 300.1).clamp(-9, 9).int()"]
)
def test_floats_that_a_clamp_or_a_rounding_made_whole_are_not_at_a_boundary(function, result):
    _, expected = expected_of(function, result, "torch.randn(1000, 1000)")
    assert (expected.neighbours[0] != expected.golden[0]).float().mean() < 0.002


@pytest.mark.parametrize("result", ["x[0].gather(0, {})", "x[{} >= 0]", "9 // ({} + 1)"])
def test_the_other_side_of_a_boundary_never_makes_the_model_fail(function, result):
    _, expected = expected_of(function, result.format("(x[:, 0].abs() * 1e-9).floor().long()"))
    assert torch.equal(expected.golden[0], expected.own[0])


@pytest.mark.parametrize(
    "result", ["torch.from_numpy(x.numpy() / 3)", "torch.from_numpy(x.numpy().cumsum().astype('float32'))"]
)
def test_numpy_calls_that_mean_something_else_in_pytorch_are_not_judged(function, result):
    with pytest.raises(FailureError, match="NumPy calls give another"):
        expected_of(function, result, "torch.randint(200, (99,), dtype=torch.uint8)")
