"""The counters of real launches, and the estimate that follows from them."""

import pytest
import torch

from generator.emulator.kernel import Core, Grid, Report, Work
from generator.emulator.timing import estimate

MIB = 2**20


def report(blocks, unit, *work):
    loaded = blocks * sum(item.amount for item in work if item.route == "gm_to_ub")
    return Report([], [Grid(blocks, [Core(block, unit, list(work)) for block in range(blocks)], loaded)])


def test_a_launch_counts_what_each_core_issued(ascend_c):
    body = """
    asc_copy_gm2ub_align(ub, x, 2, 100, 0, 0, 0, {}, 100, 128);
    vector_bool all = asc_create_mask_b32(PAT_ALL);
    simd_inst::vsts_norm(simd_inst::vexp(simd_inst::vlds_norm(ub, 0), all, MODE_ZEROING), ub, 0, all);
    if (block_idx) asc_copy_ub2gm_align(out, ub, 1, 12, {}, 12, 12);
    """
    _, launched = ascend_c(body, blocks=2, x=torch.zeros(50), out=torch.zeros(3))
    first, second = ({item.route: item.amount for item in core.work} for core in launched.grids[0].cores)
    assert first == {"gm_to_ub": 200, "simd_load": 1, "simd_compute": 4, "simd_store": 1}
    assert second == first | {"ub_to_gm": 12}
    assert estimate([launched], 212).bytes_moved == 412
    assert launched.grids[0].first_touch_bytes == 212


@pytest.mark.parametrize(
    ("launched", "bottleneck", "time_us"),
    [
        (report(64, "AIV 0", Work("gm_to_ub", 100, MIB)), "HBM bandwidth", 2 + 64 * MIB / 1.6e6),
        (report(1, "AIV 0", Work("gm_to_ub", 100, MIB)), "MTE2", 2 + MIB / 50 / 1650),
        (report(128, "AIV 0", Work("simd_compute", 10**6, 10**6)), "Vector", 2 + 10**6 / 1650),
        (report(32, "AIC", Work("cube_16bit", 100, 2**31)), "Cube", 2 + 2**31 / 8192 / 1650),
        (report(1, "AIV 0", Work("gm_to_ub", 1, 4)), "launch", 2.06),
    ],
)
def test_the_bottleneck_is_named(launched, bottleneck, time_us):
    timing = estimate([launched], minimum_bytes=4)
    assert (timing.bottleneck, timing.time_us) == (bottleneck, pytest.approx(time_us, rel=0.01))


def test_the_roofline_is_the_slower_of_memory_and_cube_and_bounds_the_estimate():
    idle = report(1, "AIC")
    assert estimate([idle], 16 * 10**6).roofline_us == pytest.approx(10)
    timing = estimate([idle], 16 * 10**6, {"bfloat16": 432 * 10**9})
    assert timing.time_us == timing.roofline_us == pytest.approx(1000, rel=0.01)
