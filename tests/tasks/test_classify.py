import pytest

from generator.tasks.observation import observe
from generator.tasks.profile import classify


def profile(function, result):
    task = function("x, i", result, "torch.rand(8, 8, dtype=torch.half), torch.randint(8, (8, 8))")
    return classify([observe(task, task.cases[0])])


@pytest.mark.parametrize(
    ("result", "family", "paradigms"),
    [
        ("F.gelu(x)", "elementwise", "Elementwise"),
        ("x + x[:1]", "elementwise", "Elementwise Broadcast"),
        ("F.silu(x[:4]) * x[4:]", "elementwise", "Elementwise FusedComposite"),
        ("x.sum(0)", "reduction", "Reduction"),
        ("x.pow(2).mean(1).sqrt()", "reduction", "Elementwise Reduction FusedComposite"),
        ("x.softmax(0)", "softmax", "Reduction NumericalStable FusedComposite"),
        ("x.exp() / x.exp().sum(1, True)", "softmax", "Elementwise Broadcast Reduction NumericalStable FusedComposite"),
        ("F.layer_norm(x, [8])", "normalization", "Reduction NumericalStable FusedComposite"),
        (
            "x / (x.pow(2).mean(1, True) + 1e-5).sqrt()",
            "normalization",
            "Elementwise Broadcast Reduction NumericalStable FusedComposite",
        ),
        ("F.linear(x, x).relu()", "matmul", "Elementwise Contraction FusedComposite"),
        ("x.gather(0, i)", "gather", "IndexGather"),
        ("x.scatter(0, i, x)", "gather", "ScatterUpdate"),
        ("x.nonzero()", "gather", "IndexGather VariableOutput"),
        ("x.t().contiguous()", "other", "Elementwise LayoutTransform"),
        ("x.sort()", "other", "SortSelect"),
        ("x.argmax(0)", "reduction", "Reduction ArgReduce"),
        ("x.cumsum(0)", "other", "Recurrence"),
        ("F.max_pool2d(x[None], 2)", "other", "SlidingWindow"),
        ("F.conv1d(x[None], x[:, :, None])", "convolution", "Contraction SlidingWindow"),
        ("F.pad(x, [1, 1])", "other", "LayoutTransform Padding"),
        ("x.mul_(2)", "elementwise", "Elementwise Stateful"),
    ],
)
def test_the_operators_decide(function, result, family, paradigms):
    found = profile(function, result)
    assert (found.family, found.paradigms) == (family, paradigms.split())
    assert found.path == ("simple" if family == "gather" else "complex")


def test_operators_and_dtypes_are_listed_without_views(function):
    found = profile(function, "F.layer_norm(x.t(), [8]).softmax(-1)")
    assert (found.operators, found.dtypes) == (["layer_norm", "softmax"], ["float16", "int64"])


@pytest.mark.parametrize(
    ("result", "written"),
    [
        ("x[2:].t().add_(1)", ["x"]),
        ("torch.neg(i, out=i)", ["i"]),
        ("x.index_put_((i[0],), x + 1)", ["x"]),
        ("torch._foreach_add_([x, i], 1) and x + 1", ["x", "i"]),
        ("(x + 1).relu_()", []),
        ("x.unsqueeze_(0) + 1", []),
    ],
)
def test_a_write_to_an_input_is_found_through_views(function, result, written):
    assert profile(function, result).written == written
