"""Each elementwise function over a wide range and at special values. One kernel holds them all, to build only once."""

import math

import pytest
import torch
import torch.nn.functional as F

METHODS = "abs neg exp exp2 expm1 log log2 log10 log1p sqrt rsqrt reciprocal square sign erf tanh sigmoid"
METHODS += " sinh cosh asinh acosh atanh logit floor ceil round trunc frac"
ACTIVATIONS = "relu relu6 leaky_relu hardtanh hardsigmoid hardswish elu selu silu gelu mish softplus logsigmoid"
ACTIVATIONS += " celu hardshrink softshrink"
IN_REGISTERS = [
    *(f"x.{name}()" for name in METHODS.split()),
    *(f"F.{name}(x)" for name in ACTIVATIONS.split()),
    "F.gelu(x, approximate='tanh')",
    "F.softplus(x, 2, 5)",
    "F.elu(x, 0.3)",
    "F.threshold(x, 0.5, -3)",
    "1 / x.round()",
    "x ** 3",
    "x ** -2",
    "1 - x",
    "x / 3",
    "x.clamp(-1, 2)",
    "x.clamp_min(0.5)",
    "torch.maximum(x, 1 - x)",
    "torch.addcmul(x, x, x.abs(), value=2)",
    "torch.where((x > 1) & ~(x >= 3) | (x == 0), x, -2.0)",
    "x.masked_fill(x != x, 7)",
]
ON_THREADS = [
    *(f"x.{name}()" for name in ["sin", "cos", "floor", "ceil", "round", "trunc", "relu", "tanh"]),
    *(f"x.{name}()" for name in ["asin", "acos", "atan", "erfc", "asinh"]),
    "x.fmod(0.75)",
    "x.atan2(1 - x)",
    "x.abs() ** 1.7",
    "x.clamp(-1, 2)",
    "(x != x).float()",
    "(~(x < 1)).float()",
    "(x >= 1).float()",
    "x.clamp(-100, 100).masked_fill(x != x, 0).long().float()",
]
MAGNITUDES = torch.logspace(-12, 1.9, 3000)
POINTS = torch.cat(
    [MAGNITUDES, -MAGNITUDES, torch.tensor([0, 0.5, 1, -1, 1.5, 2.5, 3, 1e4, -1e4, math.inf, -math.inf, math.nan])]
)


def results(build, formulas, form):
    lines = "".join(
        f"        y = torch.where(which == {number}, {formula}, y)\n" for number, formula in enumerate(formulas)
    )
    source = f"class Model(nn.Module):\n    def forward(self, x, which):\n        y = x\n{lines}        return y\n"
    x, which = torch.meshgrid(POINTS, torch.arange(len(formulas)).float(), indexing="xy")
    operator = build(source, [x.contiguous(), which.contiguous()])
    assert operator.forms == [form]
    return dict(zip(formulas, operator(x, which), strict=True))


@pytest.fixture(scope="module")
def computed(build):
    return {"simd": results(build, IN_REGISTERS, "elementwise"), "simt": results(build, ON_THREADS, "simt")}


@pytest.mark.parametrize(
    ("unit", "formula"), [*(("simd", f) for f in IN_REGISTERS), *(("simt", f) for f in ON_THREADS)]
)
def test_is_accurate_relative_to_its_own_size(computed, unit, formula):
    wanted = eval(formula, {"x": POINTS.double(), "torch": torch, "F": F}).float()
    # Only GELU's far negative tail, whose values are below this, is not accurate in relative terms.
    floor = 5e-7 if "gelu" in formula else 1e-37
    torch.testing.assert_close(computed[unit][formula], wanted, rtol=1e-5, atol=floor, equal_nan=True)


def test_logit_clamps_in_pytorchs_order(interpret):
    x = torch.tensor([0.1, 0.45, 0.6, 0.9, torch.nan])
    interpret("x: x.logit(0.7), x.logit(0.2)", [x]).check(x)
