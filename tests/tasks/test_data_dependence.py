"""Models whose sizes depend on the data can still be observed and resized without it."""

import pytest

from generator.tasks.axes import Axes
from generator.tasks.observation import observe
from generator.tasks.reference import Reference


@pytest.mark.parametrize(
    ("result", "shape"),
    [
        ("x.nonzero()", (54, 2)),
        ("x[:, x[0] > 0]", (6, 9)),
        ("x.masked_select(x[0] > 0)", (54,)),
        ("x.unique(return_counts=True)[1]", (54,)),
        ("x.repeat_interleave(x[0].abs().long(), 1)", (6, 9)),
    ],
)
def test_every_element_is_taken_to_be_kept(function, result, shape):
    task = function("x", result, "torch.randn(6, 9)")
    seen = observe(task, task.cases[0])
    assert seen.sized_by_data and seen.outputs[0].shape == shape
    assert Axes(task, task.cases[0]).lengths == (6, 9)


def test_small_integers_are_drawn_for_a_model_that_reads_them(function):
    task = function("x, lengths", "x[: lengths.sum().item()]", "torch.randn(60, 9), torch.full((4,), 5)")
    seen = observe(task, task.cases[0])
    assert seen.sized_by_data and seen.outputs[0].shape == (20, 9)


def test_the_golden_result_keeps_the_models_size_where_rounding_decides_it(function):
    task = function("x", "(x + 1000).unique()", "torch.rand(50).half()")
    reference = Reference(task, task.cases[0], seed=0)
    expected = reference.expected(reference.draw(seed=0))
    assert expected.golden[0].tolist() == expected.own[0].tolist() == [1000, 1000.5, 1001]


def test_a_table_is_resized_with_the_drawn_indices_that_point_into_it(function):
    result = "table[torch.arange(len(x) + 0 * n.sum().item()).to(x.device)]"
    task = function("x, table, n", result, "torch.randn(60), torch.randn(60), torch.full((4,), 5)")
    assert Axes(task, task.cases[0]).lengths == (4, 60)
