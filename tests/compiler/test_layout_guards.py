"""Tracing drops PyTorch's questions about layout. A size of 1 must still get its own variant wherever it matters."""

import pytest
import torch

from tests.compiler.test_in_place import check, forward

MATTERS = [
    ["y = x.t().contiguous()", "y.add_(1)", "return x * 2"],
    ["y = x.t().reshape(-1)", "x.add_(1)", "return y * 2"],
    ["torch.neg(x.flatten(), out=x.t().reshape(-1))", "return x * 2"],
    ["return x * x.squeeze().dim()"],
    ["return x * len(x.squeeze(dim=0))"],
    ["return x * 2 if x.t().is_contiguous() else x * 3"],
]


@pytest.mark.parametrize("lines", MATTERS, ids="; ".join)
def test_a_size_of_one_is_traced_again_where_it_changes_the_result(interpret, lines):
    operator = interpret(forward("x", *lines), [torch.randn(4, 6)])
    check(operator, torch.randn(1, 6))
    assert len(operator.variants) == 2


def test_a_copy_alone_costs_no_variant(interpret):
    operator = interpret("x: x.t().contiguous() * 2", [torch.randn(4, 6)])
    for shape in ((1, 6), (4, 1), (1, 1)):
        operator.check(torch.randn(shape))
    assert len(operator.variants) == 1


@pytest.mark.parametrize("result", ["{} * 2", "x * {}.dim()"])
def test_a_pooled_size_of_one_is_squeezed(interpret, result):
    operator = interpret(f"x: {result.format('F.avg_pool1d(x, 6).squeeze(-1)')}", [torch.randn(4, 6)])
    for length in (6, 7, 12):
        operator.check(torch.randn(4, length))
