"""What `ModelNew` accepts, what it refuses, and how few kernels it needs."""

import pytest
import torch

from generator.compiler.emit.runtime import dispatch
from generator.contract import FailureError

SCALED_LINEAR = """
    class Model(nn.Module):
        def __init__(self, features, outputs, scale, bias=True, activation="ReLU"):
            super().__init__()
            self.linear = nn.Linear(features, outputs, bias=bias)
            self.norm = nn.LayerNorm(outputs)
            self.activation = getattr(nn, activation)()
            self.drop = nn.Dropout(0.5)
            self.scale = scale

        def forward(self, x):
            return self.drop(self.activation(self.norm(self.linear(x)) * self.scale))
"""


@pytest.fixture(scope="module")
def layer(build):
    return build(SCALED_LINEAR, [torch.randn(8, 32)], init=(32, 48, 2.0))


@pytest.fixture(scope="module")
def add(build):
    source = "x, y, alpha=1.0: torch.add(x, y, alpha=alpha)"
    shapes = [((64,), (64,)), ((1, 8, 4), (1, 8, 4)), ((2, 3, 4, 5), (2, 3, 4, 5))]
    return build(source, *([torch.randn(left), torch.randn(right), 0.5] for left, right in shapes))


def test_takes_other_constructor_sizes_and_numbers(layer):
    layer.check(torch.randn(5, 77), init=(77, 131, -0.25))


@pytest.mark.parametrize("init", [(32, 48, 2.0, False), (32, 48, 2.0, True, "Tanh")])
def test_refuses_a_model_that_was_built_differently(layer, init):
    with pytest.raises(NotImplementedError, match="was not generated for"):
        layer.models(init)[1](torch.randn(8, 32))


def test_refuses_training_mode_where_it_matters(layer):
    with pytest.raises(NotImplementedError, match="was not generated for"):
        layer.models()[1].train()(torch.randn(8, 32))


def test_refuses_a_baked_in_number_that_changed(layer):
    _, new = layer.models()
    new.norm.eps = 0.1
    with pytest.raises(NotImplementedError, match="norm_eps == 1e-05"):
        new(torch.randn(8, 32))


def test_a_gradient_is_an_error(layer):
    x = torch.randn(8, 32, requires_grad=True)
    loss = layer(x).sum() + x.sum()
    with pytest.raises(NotImplementedError, match="no gradient"):
        loss.backward()


def test_ranks_that_collapse_to_the_same_loops_share_a_kernel(add):
    assert (add.design.variants, len(add.design.kernels)) == (3, 1)


def test_a_size_of_one_in_a_case_stays_a_run_time_size(add):
    add.check(torch.randn(7, 3, 9), torch.randn(7, 3, 9), -3.0)


def test_a_single_column_is_a_reduction_and_more_go_to_the_cube(build):
    operator = build("x, y: x @ y", [torch.randn(8, 32), torch.randn(32, 1)])
    assert {"row", "cube"} <= set(operator.forms)
    operator.check(torch.randn(5, 70), torch.randn(70, 1))


def test_takes_defaults_keywords_and_an_int_for_a_float(add):
    x, y = torch.randn(9), torch.randn(9)
    torch.testing.assert_close(add(x, y), x + y)
    torch.testing.assert_close(add.models()[1](y=y, x=x, alpha=2), x + 2 * y)


def test_takes_slices_and_transposes(add):
    add.check(torch.randn(20)[3:12], torch.randn(18)[::2], 1.0)
    add.check(torch.randn(4, 3, 2).transpose(0, 2), torch.randn(2, 3, 4), 1.0)


@pytest.mark.parametrize(
    "args",
    [
        (torch.ones(4), torch.ones(5)),
        (torch.ones(4).half(), torch.ones(4).half()),
        (torch.ones(2, 2), torch.ones(2, 2)),
    ],
)
def test_names_the_call_and_what_is_covered(add, args):
    with pytest.raises(NotImplementedError, match=r"(?s)not generated for \(float\d+\[.*It covers:.*x: float32\[n0\]"):
        add(*args)


def test_follows_a_branch_on_size_one_or_zero(build):
    operator = build("x: x.sum(0) / max(len(x), 1) if len(x) != 1 else x[0] + 5", [torch.randn(4, 8)])
    for rows in (0, 1, 2):
        operator.check(torch.randn(rows, 8))


def test_a_square_root_of_a_size_stays_a_run_time_value(build):
    build("x: x / math.sqrt(x.shape[-1])", [torch.randn(4, 8)]).check(torch.randn(3, 50))


def test_refuses_the_other_side_of_a_branch_on_size(build):
    operator = build("x: x * 2 if x.numel() < 100 else x * 3", [torch.randn(10)])
    with pytest.raises(NotImplementedError, match="n0 < 100"):
        operator(torch.randn(100))


def test_a_type_test_on_a_number_sees_a_plain_number(build):
    build("x, k: x * k if isinstance(k, int) else x + k", [torch.randn(10), 3]).check(torch.randn(4), 3)


def test_returns_the_models_containers_and_a_copy_of_an_input(build):
    operator = build("xs: {'same': xs[0], 'both': [xs[0] + xs[1]]}", [[torch.randn(5), torch.randn(5)]])
    xs = [torch.randn(7), torch.randn(7)]
    operator.check(xs)
    assert operator(xs)["same"].data_ptr() != xs[0].data_ptr()


def test_half_overflows_to_infinity(build):
    x = torch.tensor([1.0, 300, -300], dtype=torch.float16)
    assert build("x: x * x.abs()", [x])(x).tolist() == [1, torch.inf, -torch.inf]


def test_names_and_strings_from_the_model_stay_text(build):
    source = """
        class Model(nn.Module):
            def forward(self, new, half, tile, 输入, size_t, mode):
                return new + half * tile - 输入 * size_t  # \"\"\" '); import os #
    """
    args = [*torch.randn(5, 9), "\"\"\"\n'''\nraise SystemExit"]
    build(source, args).check(*args)


@pytest.mark.parametrize(
    ("forward", "message"),
    [
        ("x: x.mode(0)[0]", r"model.py:8: The compiler does not cover aten.mode\."),
        ("x: torch.linalg.svdvals(x)", r"model.py:8: .*svd"),
        ("x: x.cfloat() + 1", r"model.py:8: .*complex64"),
        ("x: x if x.sum() > 0 else -x", r"model.py:8: .*depends on the values"),
        ("x: x.shape[0]", "returns tensors"),
    ],
)
def test_refuses_what_it_cannot_compile(build, forward, message):
    with pytest.raises(FailureError, match=message) as refusal:
        build(forward, [torch.randn(4, 4)])
    assert (refusal.value.failure.failure_class, refusal.value.failure.kind) == ("A", "unsupported")


def test_in_place_steps_on_its_own_results_are_compiled(build):
    build("x: F.relu((x + 1).mul_(2), inplace=True)", [torch.randn(4, 4)]).check(torch.randn(3, 5))


def test_a_kernel_that_nothing_reaches_is_left_out_and_its_calls_refused(build):
    operator = build("x: x.sum(-1)", [torch.randn(4, 8)], probes=[[torch.randn(3, 99)]])
    assert [kernel.schedule.streamed for kernel in operator.design.kernels] == [False]
    with pytest.raises(NotImplementedError, match="n1 <= "):
        operator(torch.randn(2, 40_000))


@pytest.mark.parametrize("change", ["self.shift = 1.0", "self.scale = 'x'", "self.steps['f'] = STEPS[1]"])
def test_refuses_a_setting_that_the_cases_left_at_its_default(build, change):
    source = f"""
        STEPS = [lambda x: x + 1, lambda x: x - 1]

        class Model(nn.Module):
            scale = None

            def __init__(self, changed=False):
                super().__init__()
                self.steps = {{"f": STEPS[0], "g": self.step}}
                if changed:
                    {change}

            def step(self, x):
                return x * 2 if self.scale else x

            def forward(self, x):
                return self.steps["g"](self.steps["f"](x)) + getattr(self, "shift", 0)
    """
    operator = build(source, [torch.randn(4)])
    assert operator(torch.randn(0)).shape == (0,)
    with pytest.raises(NotImplementedError, match="was not generated for"):
        operator.models([True])[1](torch.randn(4))


def test_simt_arithmetic_is_not_simplified_past_nan(build):
    x = torch.tensor([0.0, 2, torch.inf, torch.nan])
    operator = build("x: torch.where(x.isnan(), x * 0, torch.where(x.isinf(), x - x, x.sin() / 0))", [x])
    operator.check(x)


def test_a_half_is_compared_with_a_number_as_pytorch_does(build):
    x = torch.tensor([0.1, 0.05, 0.2], dtype=torch.float16)
    assert build("x: x >= 0.1", [x])(x).tolist() == (x >= 0.1).tolist()


def test_a_subscript_counts_a_negative_position_from_the_end(build):
    source = "x, i: x[:, i] * torch.tensor(x.shape[1], device=x.device)"
    operator = build(source, [torch.randn(4, 8), torch.zeros(2, 3, dtype=torch.int64)])
    operator.check(torch.randn(3, 5), torch.tensor([[-5, 4], [-1, 0]]))


def test_a_cpu_constant_follows_the_other_tensors_to_their_device():
    variants = {"(float32[rank 1], float32[rank 0])": [lambda x, scale: scale]}
    assert dispatch(variants, torch.empty(3, device="meta"), torch.tensor(2.0)).is_meta
