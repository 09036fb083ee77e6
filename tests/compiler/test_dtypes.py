"""Integers, bools and mixed dtypes: promotion, wrap-around and quantisation, as PyTorch has them."""

import math

import pytest
import torch

from generator.contract import FailureError

I8, U8, I16, I32, I64, BOOL = torch.int8, torch.uint8, torch.int16, torch.int32, torch.int64, torch.bool
F16, BF16, F32 = torch.float16, torch.bfloat16, torch.float32
IN_REGISTERS = [
    "x + y * 3 - 300",
    "(x * y > 0).to(x.dtype)",
    "torch.maximum(-x, y.abs())",
    "(x & y) ^ ~(x | 5)",
    "(x << 3) >> 1",
    "x >> y",
    "x << (y & 15)",
    "(x.float() * 0.25).to(x.dtype)",
    "(x.to(torch.int8) < y.to(torch.uint8)).to(x.dtype)",
]
ON_THREADS = [
    "x // (y | 1)",
    "x % (y | 1)",
    "x.div(y | 1, rounding_mode='trunc')",
    "x.fmod(7) + x // 3",
    "torch.gcd(x, y)",
    "torch.lcm(x & 63, y & 63)",
    "x ** (y & 7)",
]
ROWS = [
    ("x, y: x + y, x * y, x / y, x < y, torch.where(x > 0, x, y), torch.maximum(x, y)", dtypes)
    for dtypes in [(I8, U8), (I32, F32), (BOOL, BOOL), (BOOL, BF16), (F16, BF16), (I64, I16)]
] + [
    ("x, y: x == 300, x > 2.5, x * 0.5, x.sign(), x.exp() > 0, x == y[0, 0], x.signbit(), x ** 0", (I8, I64)),
    ("x, y: x ^ y, ~x, x.logical_xor(y), x == y, torch.where(x, y, ~y), x + 1, x.bool() | True", (BOOL, BOOL)),
    ("x, y: x // y, x % y, x.fmod(y), x.div(y, rounding_mode='trunc'), 2 % y, x.copysign(y)", (F32, F32)),
    ("x, y: x.atan2(y), x.hypot(y), x.logaddexp(y), x.xlogy(y), x.fmax(y), x.heaviside(y), 2 ** y", (F32, F32)),
    ("x, y: x.isfinite(), x.isneginf(), x.nan_to_num(1.0, 2.0, -3.0), x.signbit()", (F16, F16)),
    ("x, y: F.prelu(x, y[0]), F.glu(x, 0), x.round(decimals=1), x.logaddexp2(y)", (F32, F32)),
    ("x, y: torch.ldexp(x, y >> 5), x.angle(), +y, y.view(torch.uint8), y.logsumexp(0)", (F32, I8)),
    ("x, y: x.float().view(torch.int32), (y & 0x3FFFFFFF).view(torch.float32) > 1", (F32, I32)),
    ("x, y: x.new_zeros(3) + 1, x.new_full((2,), 7), torch.ones_like(y), y.clone().fill_(2).copy_(x)", (I8, F16)),
    (
        "x, y: (x % 9).softmax(1, torch.float), y.log_softmax(0, torch.float), torch.einsum('ij,kl', x, y / 3)",
        (I64, BOOL),
    ),
    ("x, y: x.masked_fill(y, -1e9) == -1e9, torch.full_like(x, 0.1) != 0.1", (BF16, BOOL)),
]


def drawn(dtype, *shape):
    """The dtype's extremes and small values, among others."""
    if dtype is BOOL:
        return torch.rand(shape) < 0.5
    if dtype.is_floating_point:
        values, special = torch.randn(shape) * 3, [0, -0.0, 1, -1, math.inf, -math.inf, math.nan]
    else:
        least, most = torch.iinfo(dtype).min, torch.iinfo(dtype).max
        values, special = torch.randint(least, most, shape), [0, 1, 2, 9, least + 1, most, max(least, -1)]
    picked = torch.tensor(special, dtype=values.dtype)[torch.randint(len(special), shape)]
    return torch.where(torch.rand(shape) < 0.4, picked, values).to(dtype)


@pytest.mark.parametrize(("forward", "dtypes"), ROWS, ids=[f"{row[0][6:30]} {row[1]}" for row in ROWS])
def test_promotes_and_computes_as_pytorch_does(interpret, forward, dtypes):
    args = [drawn(dtype, 20, 30) for dtype in dtypes]
    interpret(forward, args).check(*args)


@pytest.mark.parametrize(
    ("dtype", "formulas", "form"),
    [
        *((dtype, IN_REGISTERS, "elementwise") for dtype in (I8, U8, I32)),
        *((dtype, IN_REGISTERS + ON_THREADS, "simt") for dtype in (I8, I64)),
    ],
)
def test_integers_wrap_in_kernels(build, dtype, formulas, form):
    lines = "".join(f"        z = torch.where(which == {at}, {each}, z)\n" for at, each in enumerate(formulas))
    source = f"class Model(nn.Module):\n    def forward(self, x, y, which):\n        z = x\n{lines}        return z\n"
    args = drawn(dtype, 1001), drawn(dtype, 1001), torch.arange(len(formulas), dtype=I16)[:, None]
    operator = build(source.replace("x.float()", "(x >> 40).float()") if dtype is I64 else source, args)
    assert operator.forms == [form]
    for formula, got, wanted in zip(formulas, operator(*args), operator.models()[0](*args), strict=True):
        assert torch.equal(got, wanted), formula


def test_dividing_an_integer_by_zero_is_an_error(build):
    x = torch.tensor([7, -(2**31)], dtype=I32)
    operator = build("x, y: x // y", [x, x])
    assert operator(x, torch.tensor([-2, -1], dtype=I32)).tolist() == [-4, -(2**31)]
    with pytest.raises(Exception, match="integer division by zero"):
        operator(x, x * 0)


@pytest.mark.parametrize(
    ("forward", "dtypes", "form"),
    [
        ("x, y, z: (x > 0.5) & y | z[0]", (F16, BOOL, BOOL), "elementwise"),
        ("x, y, z: x.masked_fill(y, -9).amax(-1) > z[0, 0]", (F32, BOOL, I8), "row"),
        ("x, y: (x.float() - 3) * y[0]", (U8, BF16), "elementwise"),
        ("x: (x.float() * 2).nan_to_num(0, 200, -200).round().clamp(-128, 127).to(torch.int8)", (BF16,), "elementwise"),
        ("x: (x.abs().float().sum(-1) / 3).floor().to(torch.int16)", (I8,), "row"),
    ],
)
def test_masks_and_quantised_values_stay_in_registers(build, forward, dtypes, form):
    operator = build(forward, [drawn(dtype, 5, 70) for dtype in dtypes])
    assert form in operator.forms and "simt" not in operator.forms
    for shape in ((5, 70), (1, 1), (131, 3), (3, 259)):
        operator.check(*(drawn(dtype, *shape) for dtype in dtypes))


def test_small_values_and_free_floats_keep_their_meaning(interpret):
    x, y = torch.randn(2, 3, 4)
    forward = "x, y, a: F.celu(x, a), (x * 1e9).lerp(y, 1), (x * 1e9).lerp(y, a * 2), x.lerp(y, y), "
    interpret(forward + "F.rms_norm(x.double() * 1e-4, [4]).float()", [x, y, 0.7]).check(x, y, 0.5)


def test_fake_quantisation(interpret):
    args = drawn(F32, 4, 50), torch.tensor([0.25, 0.5, 1, 2]), torch.tensor([0, 1, 2, 3], dtype=I32)
    forward = (
        "x, s, z: torch.fake_quantize_per_tensor_affine(x, 0.125, 3, 0, 15), "
        "torch.fake_quantize_per_channel_affine(x.nan_to_num(0, 9, -9), s, z, 0, -8, 7)"
    )
    operator = interpret(forward, args)
    torch.testing.assert_close(operator(*args), operator.models()[0](*args))


def test_float64_is_computed_in_float32_and_the_design_says_so(build):
    x = torch.tensor([0, -0.0, 1 / 3, -1e30, 1e-30, math.inf, -math.inf, math.nan], dtype=torch.float64)
    operator = build("x: x * 2", [x], path="simple")
    torch.testing.assert_close(operator(x), (x.float() * 2).double(), rtol=0, atol=0, equal_nan=True)
    assert "The chip has no float64" in next(operator.folder.rglob("DESIGN.md")).read_text()


def test_float64_that_must_be_exact_is_refused(interpret):
    with pytest.raises(FailureError, match=r"model\.py:\d+: .* from float64 to int64"):
        interpret("x: (x.double() + 1).long()", [drawn(I64, 4)])
