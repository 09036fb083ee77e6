"""Pooling, interpolation and grid sampling, with PyTorch as the oracle."""

import math

import pytest
import torch

RULES = [
    "F.max_pool1d(x[0], 3, 2, 1, 2), F.avg_pool1d(x[0], 4, 3, 2, True), F.lp_pool2d(x, 2, 2)",
    "F.max_pool2d(x, (3, 2), (2, 3), 1, ceil_mode=True, return_indices=True), F.max_pool3d(x, 2, None, 1)",
    "F.avg_pool2d(x, 3, 2, 1, True, False), F.avg_pool3d(x, 2, 1, 1, divisor_override=5)",
    "F.adaptive_avg_pool2d(x, (3, 11)), F.adaptive_avg_pool3d(x, 1), F.adaptive_max_pool2d(x, (4, 3), True)",
    "F.max_pool2d(F.avg_pool2d(x.softmax(1), 2), 2).sum(1), F.adaptive_max_pool1d(x[0], 1, True)",
    "F.interpolate(x, (11, 4)), F.interpolate(x[0], scale_factor=1.7, mode='nearest-exact')",
    "F.interpolate(x, scale_factor=(0.6, 2.3), mode='bilinear'), F.interpolate(x[0], 13, mode='linear')",
    "F.interpolate(x[None], (1, 5, 12), mode='trilinear', align_corners=True), F.interpolate(x, 4, mode='area')",
    "F.interpolate(x, (11, 5), mode='bicubic'), F.interpolate(x, (3, 20), mode='bicubic', align_corners=True)",
    "[F.interpolate(x, (3, 13), mode=mode, antialias=True) for mode in ('bilinear', 'bicubic')]",
    "F.interpolate(x, scale_factor=(1.1, 0.6), mode='bilinear', antialias=True)",
]


@pytest.mark.parametrize("result", RULES)
def test_rule(interpret, result):
    operator = interpret(f"x: ({result})", [torch.randn(2, 3, 7, 9)])
    operator.check(torch.randn(2, 3, 7, 9))
    operator.check(torch.randn(3, 2, 13, 8))


@pytest.mark.parametrize(("rank", "mode"), [(2, "bicubic"), (2, "nearest"), (3, "bilinear")])
def test_grid_sample(interpret, rank, mode):
    case = [torch.randn(2, 3, *(4, 5, 6)[:rank]), torch.randn(2, *(5, 4, 3)[:rank], rank) * 1.5]
    options = "('zeros', False), ('border', True), ('reflection', False), ('reflection', True)"
    options = options if mode != "bicubic" else "('border', True), ('reflection', False)"
    interpret(f"x, grid: [F.grid_sample(x, grid, {mode!r}, *each) for each in ({options})]", case).check(*case)


def test_grid_sample_stays_whole_in_a_graph_that_is_decomposed(interpret):
    case = [torch.randn(2, 3, 4, 5), torch.randn(2, 5, 4, 2)]
    sampled = "F.grid_sample(x, grid, align_corners=False).add_(1), torch.grid_sampler_2d(x, grid, 0, 0, True)"
    interpret(f"x, grid: {sampled}", case).check(*case)


def test_grid_sample_keeps_its_precision_on_a_long_axis(interpret):
    case = [torch.randn(2, 2, 3, 40009), torch.rand(2, 5, 5, 2) * 2 - 1]
    interpret("x, grid: F.grid_sample(x, grid, align_corners=False)", case).check(*case)


def test_max_pooling_finds_the_first_maximum_and_the_last_nan(build):
    operator = build("x: F.max_pool2d(x, 3, 2, 1, 2, return_indices=True)", [torch.randn(2, 3, 9, 11)])
    values = torch.tensor([-math.inf, -math.inf, -math.inf, 0, 1, 1, math.inf, math.nan])
    for shape in ((2, 3, 9, 11), (1, 2, 40, 3), (0, 2, 5, 5)):
        operator.check(values[torch.randint(len(values), shape)])


def test_windows_of_any_geometry_share_a_kernel(build):
    cases = [[torch.randn(2, 3, 17, 12).half(), *geometry] for geometry in ((2, 2, 0), (3, 1, 1), (5, 3, 2))]
    operator = build("x, kernel, stride, pad: F.avg_pool2d(x, kernel, stride, pad)", *cases)
    assert len(operator.design.kernels) == 1
    for case in cases:
        operator.check(*case)


def test_a_grid_outside_the_image_reads_no_memory(build):
    case = [torch.randn(2, 3, 5, 6), torch.randn(2, 7, 9, 2) * 2]
    case[1][0, 0, 0] = 1e30
    build("x, grid: F.grid_sample(x, grid, 'nearest', align_corners=True)", case).check(*case)
