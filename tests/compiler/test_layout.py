"""Operators that move elements: each rule on the interpreter, and a few kernels of each kind on the emulator."""

import pytest
import torch

RULES = [
    "torch.cat([x, y[:, 1:], x * 2], 1)",
    "torch.cat([x.half(), y[:, :, :0], y.int()], -1)",
    "torch.stack([x, y, x], -2), torch.hstack([x, y])",
    "torch.cat([x, y], 2)[:, :, 3], torch.cat([x, y]).softmax(0)",
    "x.unbind(0)[1], *x.split([1, x.shape[1] - 1], 1), *x.tensor_split([2], -1)",
    "F.pad(x, (2, -1, 0, 3), value=-math.inf), F.pad(x.long(), (-1, 1))",
    "F.pad(x, (2, 1, 1, 0), 'reflect'), F.pad(x, (3, -1), 'replicate'), F.pad(x, (2, -1, 1, 2), 'circular')",
    "x.repeat(2, 1, 3, 2), x.tile(2), x.repeat_interleave(3, 1), x.repeat_interleave(2)",
    "x.flip(0, -1), x.roll((2, -9), (1, 2)), x.roll(5), x.rot90(1, (1, 2))",
    "x[1:, ::2, 1::3], x.unfold(1, 3, 2), x.transpose(0, 2).reshape(x.shape[1], -1).t().flatten()[3]",
    "F.unfold(x, (2, 3), (2, 1), (1, 0), (1, 2)), F.unfold(x[None], 2)",
    "x.diagonal(1, 2, 0), x[0].diag(-1), x[0, 0].diag(2), x.tril(-1), x.triu(2), x[0].trace()",
    "x + torch.arange(x.shape[2], device=x.device) + torch.eye(*x.shape[1:], device=x.device)",
    "torch.arange(9, 1, -2, device=x.device), torch.arange(0.5, 3, 0.25), torch.linspace(-1, 2, 7)",
    "F.one_hot((x > 0).long(), 3), F.pixel_shuffle(x.repeat(4, 1, 1), 2), F.pixel_unshuffle(x[:, :4, :4], 2)",
    "x.slice_scatter(y[:, 1:4:2], 1, 1, 4, 2), x.select_scatter(y[0], 0, -1)",
    "x.diagonal_scatter(y.diagonal(1, 1, 2), 1, 1, 2)",
    "x[(y[0] > 0).long(), :, -(y[1, 0] > 0).long()], x[:, (y[0] > 0).long(), (y[1] > 0).long()]",
    "x.take_along_dim((y > 0).long()), x.narrow_copy(1, -3, 2), torch.triu_indices(4, 5, 1), torch.tril_indices(5, 3)",
]


def pair(*shape, dtype=torch.float32):
    return [torch.randn(shape).to(dtype) for _ in range(2)]


@pytest.mark.parametrize("result", RULES)
def test_rule(interpret, result):
    operator = interpret(f"x, y: ({result})", pair(3, 6, 7))
    operator.check(*pair(3, 6, 7))
    operator.check(*pair(4, 9, 12))


def test_a_list_of_tensors_is_joined_by_one_copy_kernel(build):
    def parts(rows, *widths):
        return [torch.randn(rows, width) for width in widths]

    operator = build("parts: torch.cat(parts, 1)", [parts(5, 70, 33, 20, 9)])
    assert [kernel.schedule.form for kernel in operator.design.kernels] == ["elementwise"]
    for sizes in ((5, 70, 33, 20, 9), (300, 1, 2, 3, 4), (2, 20000, 1, 0, 7), (0, 2, 3, 4, 5)):
        operator.check(parts(*sizes))


def test_padding_copies_the_inside_and_computes_only_the_border(build):
    operator = build("x: F.pad(x, (1, 2, 3, 1), 'reflect')", [torch.randn(2, 9, 40)])
    assert sorted(kernel.schedule.form for kernel in operator.design.kernels) == ["elementwise", "simt"]
    for shape in ((2, 9, 40), (3, 4, 3), (1, 70, 129)):
        operator.check(torch.randn(shape))


def test_rotary_embedding_stores_nothing_but_its_result(interpret):
    x, angles = torch.randn(2, 5, 64), torch.randn(5, 32)
    operator = interpret(
        "x, a: x * a.cos().repeat(1, 2) + torch.cat([-x[..., 32:], x[..., :32]], -1) * a.sin().repeat(1, 2)",
        [x, angles],
    )
    operator.check(x, angles)
    assert len(operator.variants[0].fused.stored) == 1


def test_a_reduction_over_unfolded_patches_never_stores_them(interpret):
    x = torch.randn(2, 3, 8, 9)
    operator = interpret("x: F.unfold(x, 3, padding=1).unflatten(1, (-1, 9)).amax(2)", [x])
    operator.check(x)
    assert len(operator.variants[0].fused.stored) == 1


def test_repeats_and_merged_heads_come_down_to_strides(build):
    operator = build("x: x.transpose(0, 1).flatten(1).repeat(2, 1) + 1", [torch.randn(3, 5, 32)])
    assert operator.design.kernels[0].schedule.form == "elementwise"
    for shape in ((3, 5, 32), (7, 2, 3), (1, 1, 100)):
        operator.check(torch.randn(shape))


def test_short_runs_are_chosen_between_by_threads(build):
    operator = build("x, y: torch.stack([x.flip(0), y.tril()], -1).flatten(1).roll(3, 1)", pair(5, 6))
    assert operator.forms == ["simt"]
    for shape in ((5, 6), (40, 33), (2, 1)):
        operator.check(*pair(*shape))
