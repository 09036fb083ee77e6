import pytest

from generator.judge.jobs.describing import with_reductions
from generator.tasks import sizes
from generator.tasks.axes import Axes
from generator.tasks.reference import Reference


def axes_of(task):
    return Axes(task, task.cases[0])


def described(axes, lengths):
    return axes.task.describe(axes.case.resized(axes.sizes(lengths)))


@pytest.mark.parametrize(
    ("task", "resized"),
    [
        (("a, b", "a @ b", "torch.rand(64, 64), torch.rand(64, 64)"), "a: float32[11, 13], b: float32[13, 17]"),
        (("a, b", "a + b", "torch.rand(8, 8), torch.rand(8, 1)"), "a: float32[11, 13], b: float32[11, 1]"),
        (("a, b", "a + b", "torch.rand(2, 8), torch.rand(1, 8)"), "a: float32[11, 13], b: float32[1, 13]"),
        (("x, dim", "x.sum(dim)", "torch.rand(2, 2, 2), 2"), "x: float32[11, 13, 17], dim=2"),
        (("x", "F.glu(x)", "torch.rand(4, 8)"), "x: float32[11, 14]"),
        (("x", "x.view(-1, 16)", "torch.rand(64)"), "x: float32[16]"),
        (("x", "x.view(6, 10)", "torch.rand(60)"), "x: float32[60]"),
        (("x, y", "x.view(-1, 2).sum(1) * y", "torch.rand(16), torch.rand(8)"), "x: float32[22], y: float32[11]"),
        (
            ("x, shape, w", "F.layer_norm(x, shape, w)", "torch.rand(1, 32, 32), [32], torch.rand(32)"),
            "x: float32[11, 13, 17], shape=[17], w: float32[17]",
        ),
        (
            (
                "x",
                "(self.fc(x) + self.bias) / self.divisor",
                "torch.rand(8, 64)",
                "k, n, b, self.divisor = sizes; self.fc = nn.Linear(k, n); self.bias = nn.Parameter(torch.rand(b))",
                "64, 64, (64,), 64",
            ),
            "x: float32[11, 13]; Model(13, 17, [17], 64)",
        ),
    ],
)
def test_sizes_move_together_only_where_the_model_ties_them(function, task, resized):
    axes = axes_of(function(*task))
    assert described(axes, axes.approach([11, 13, 17][: len(axes.axes)])) == resized


@pytest.mark.parametrize("length", [1, 37, 40_009])
def test_indices_follow_the_axis_that_they_point_into(function, length):
    task = function("x, index", "x.gather(1, index)", "torch.rand(128, 128), torch.randint(128, (128, 128))")
    _, index = Reference(task, task.cases[0].resized([50, length, 50, 60]), seed=0).draw(seed=1)
    assert index.min() >= 0 and 0.99 * (length - 1) <= index.max() < length


def test_an_index_that_is_looked_up_and_clamped_follows_its_axis(function):
    result = "x[index[torch.arange(len(index))].clamp(min=0).long()]"
    task = function("x, index", result, "torch.rand(9000, 4), torch.randint(9000, (500,), dtype=torch.int32)")
    _, index = Reference(task, task.cases[0].resized([37, 4, 500]), seed=0).draw(seed=1)
    assert index.unique().tolist() == list(range(37))


@pytest.mark.parametrize(("rows", "reduced"), [(4096, False), (8192, True)])
def test_a_scatter_of_too_many_indices_is_reduced(function, rows, reduced):
    inputs = f"torch.rand({rows}, 4096), torch.randint({rows}, ({rows}, 4096))"
    task = function("x, index", "x.scatter_add(0, index, x)", inputs)
    own, *smaller = with_reductions(task, task.cases[0], full_size=False)
    assert own.scattered == rows * 4096 and bool(smaller) == reduced
    assert all(trial.scattered <= 2**23 for trial in smaller)


def test_an_index_with_no_range_in_a_case_file_spans_its_axis(load, tmp_path):
    (tmp_path / "model.json").write_text(
        '{"inputs": [{"type": "tensor", "dtype": "fp32", "shape": [7]},'
        ' {"type": "tensor", "dtype": "int64", "shape": [99]}]}'
    )
    task = load("class Model(nn.Module):\n    def forward(self, x, index): return x[index]")
    assert Reference(task, task.cases[0], seed=0).draw(seed=1)[1].unique().tolist() == list(range(7))


def test_reductions_are_small_keep_their_tails_and_offer_a_long_row(function):
    axes = axes_of(function("x", "x.softmax(1)", "torch.rand(4096, 300_001)"))
    proposals = sizes.reductions(axes)
    assert all(2**21 < rows * width <= 2**23 and width % 64 == 300_001 % 64 for rows, width in proposals)
    assert any(rows >= 128 and width > 16_384 for rows, width in proposals)


def test_one_reduction_gives_up_a_single_axis_and_keeps_all_others(function):
    axes = axes_of(function("x", "x.mean((1, 2, 3))", "torch.rand(4096, 31, 33, 35)"))
    assert (31, 33, 35, 128) in sizes.reductions(axes)


def test_a_reduced_product_shrinks_its_weights_and_keeps_its_output_large(function):
    axes = axes_of(function("x", "self.fc(x)", "torch.rand(128, 32768)", "self.fc = nn.Linear(*sizes)", "32768, 32768"))
    assert described(axes, sizes.reductions(axes)[0]) == "x: float32[128, 512]; Model(512, 16384)"


def test_unseen_sizes_try_odd_one_zero_and_long_on_every_axis(function):
    probes = [
        lengths for _, lengths in sizes.unseen(axes_of(function("a, b", "a @ b", "torch.rand(9, 9), torch.rand(9, 9)")))
    ]
    assert len(set(probes[0])) == 3 and all(length % 2 for length in probes[0])
    assert all({0, 1, 40_009} <= set(lengths) for lengths in zip(*probes, strict=True))


def test_an_odd_size_is_tried_beside_a_wide_dimension_that_cannot_move(function):
    purpose, (rows,) = next(sizes.unseen(axes_of(function("x", "x * torch.ones(4096)", "torch.rand(8, 4096)"))))
    assert purpose == "odd" and rows % 2 and rows > 64


def test_unseen_sizes_leave_out_what_the_model_rejects(function):
    probes = [lengths for _, lengths in sizes.unseen(axes_of(function("x", "x.amax(1)", "torch.rand(8, 9)")))]
    assert any(rows == 0 for rows, _ in probes) and all(width > 0 for _, width in probes)
