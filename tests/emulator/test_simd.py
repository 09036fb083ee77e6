"""SIMD instructions against PyTorch, special values included."""

import pytest
import tilelang
import tilelang.ascend.language as T
import torch

S = T.simd
INF, NAN = float("inf"), float("nan")
SPECIAL = [0.0, -0.0, INF, -INF, NAN, 1.0, -1.0, 3e38, -3e38, 0.5, 1.5, 2.5, -2.5, 65504.0, 65520.0, 7e4, 1e-7, 88.7]


def run(instructions, *inputs, dtype=None, count=None):
    """Apply each of `instructions(a, b, mask)` to whole registers of two inputs; one row of results for each."""
    a, b = inputs[0], inputs[-1]
    source, target = str(a.dtype).removeprefix("torch."), str(dtype or a.dtype).removeprefix("torch.")
    lanes, bits, size = 256 // a.element_size(), 8 * a.element_size(), a.numel()
    out_lanes = 256 // (dtype or a.dtype).itemsize
    out_size, rows = size // lanes * out_lanes, len(instructions)

    def store_all(out, at, x, y, mask, every):
        for row, instruction in enumerate(instructions):
            T.evaluate(S.vsts(out[row, at], instruction(x, y, mask), every))

    @T.prim_func
    def registers(A: T.Tensor((size,), source), B: T.Tensor((size,), source), out: T.Tensor((rows, out_size), target)):
        with T.Kernel(1):
            a_ub, b_ub = T.alloc_shared((size,), source), T.alloc_shared((size,), source)
            out_ub = T.alloc_shared((rows, out_size), target)
            T.copy(A, a_ub)
            T.copy(B, b_ub)
            with T.SimdVF():
                every = S.pset(8)
                mask = S.update_mask(lanes if count is None else count, bits)
                for i in T.serial(size // lanes):
                    x, y = S.vld(a_ub[i * lanes]), S.vld(b_ub[i * lanes])
                    store_all(out_ub, i * out_lanes, x, y, mask, every)
            T.copy(out_ub, out)

    return tilelang.compile(registers, out_idx=-1)(a, b)


def floats(size=1024, scale=10.0):
    """Every pair of special values, then random ones."""
    special = torch.tensor(SPECIAL)
    a, b = torch.randn(size) * scale, torch.randn(size) * scale
    a[: len(special) ** 2], b[: len(special) ** 2] = torch.cartesian_prod(special, special).T
    return a, b


def same(actual, expected, rtol=0.0, atol=0.0):
    expected = torch.stack(expected).to(actual.dtype)
    torch.testing.assert_close(actual, expected, rtol=rtol, atol=atol, equal_nan=True)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_basic_arithmetic_is_exact(dtype):
    a, b = (values.to(dtype) for values in floats())
    actual = run([S.vadd, S.vsub, S.vmul, S.vmax, S.vmin], a, b)
    same(actual, [a + b, a - b, a * b, torch.maximum(a, b), torch.minimum(a, b)])


def test_unary_and_scalar_forms():
    a, b = floats()
    table = {
        lambda x, y, m: S.vabs(x, m): a.abs(),
        lambda x, y, m: S.vneg(x, m): -a,
        lambda x, y, m: S.vrelu(x, m): a.relu(),
        lambda x, y, m: S.vlrelu(x, 0.25, m): torch.nn.functional.leaky_relu(a, 0.25),
        lambda x, y, m: S.vadds(x, 3.0, m): a + 3,
        lambda x, y, m: S.vmuls(x, 3.0, m): a * 3,
        lambda x, y, m: S.vmaxs(x, 1.0, m): a.clamp(min=1),
        lambda x, y, m: S.vmins(x, 1.0, m): a.clamp(max=1),
        lambda x, y, m: S.vsel(x, y, S.vcmp(x, y, m, "ne")): torch.where(a != b, a, b),
        lambda x, y, m: S.vsel(x, y, S.pand(S.vcmps(x, 1.0, m, "lt"), S.pnot(S.vcmp(x, y, m, "ge"), m), m)): (
            torch.where((a < 1) & ~(a >= b), a, b)
        ),
    }
    same(run(list(table), a, b), list(table.values()))


def test_special_functions_are_within_one_ulp_and_flush_subnormals():
    a, b = floats(4096, scale=40)
    a[-1] = 1e-40
    instructions = [
        lambda x, y, m: S.vexp(x, m),
        lambda x, y, m: S.vln(x, m),
        lambda x, y, m: S.vsqrt(x, m),
        S.vexpdif,
        S.vdiv,
        lambda x, y, m: S.vdiv(x, y, m, precision="ftz_true"),
    ]

    def flush(values):
        return torch.where(values.abs() < 2.0**-126, values * 0, values)

    wide = flush(a).double()
    expected = [wide.exp(), wide.log(), wide.sqrt(), (a - b).double().exp(), wide / b, wide / b]
    same(run(instructions, a, b), [flush(values) for values in expected], rtol=2.0**-23)


def test_inactive_lanes_are_zero_and_reductions_ignore_them():
    a = -1 - torch.rand(64)
    reductions = [S.vcadd, S.vcmax, S.vcmin]
    spread = [lambda x, y, m, reduce=reduce: S.vdupv(reduce(x, m), m) for reduce in reductions]
    actual = run([S.vadd, *spread, lambda x, y, m: S.vci(5.0, "float32")], a, count=37)
    active, kept = torch.arange(64) < 37, a[:37]
    expected = [2 * a * active, kept.sum() * active, kept.max() * active, kept.min() * active, torch.arange(5.0, 69)]
    same(actual, expected, rtol=1e-6)


def test_a_maximum_is_nan_if_a_lane_is_and_is_followed_by_its_index():
    a = torch.randn(2, 64)
    a[1, 9] = NAN
    actual = run([lambda x, y, m: S.vcmax(x, m)], a.flatten()).view(2, 64)
    same(actual[:, 0], list(a.amax(1)))
    assert actual[:, 1].view(torch.int32).tolist() == a.argmax(1).tolist()


@pytest.mark.parametrize("dtype", [torch.int32, torch.int16])
def test_integers_wrap(dtype):
    limits = torch.iinfo(dtype)
    a, b = torch.randint(limits.min, limits.max, (2, 512), dtype=dtype)
    shift = [lambda x, y, m: S.vshrs(x, 3, m), lambda x, y, m: S.vshls(x, 3, m)]
    actual = run([S.vadd, S.vmul, S.vmin, S.vand, S.vor, S.vxor, *shift], a, b)
    sign_kept = (a << 3) & limits.max | a & limits.min
    same(actual, [a + b, a * b, torch.minimum(a, b), a & b, a | b, a ^ b, a >> 3, sign_kept])


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_narrowing_rounds_and_saturates(dtype):
    a = floats(4096)[0] * torch.cat([torch.ones(2048), torch.logspace(-9, 5, 2048)])
    name = str(dtype).removeprefix("torch.")
    variants = [("ROUND_R", False), ("ROUND_R", True), ("ROUND_F", False), ("ROUND_C", False)]
    instructions = [lambda x, y, m, r=r, s=s: S.vcvt(x, name, m, round=r, sat=s, part=1) for r, s in variants]
    even, odd = run(instructions, a, dtype=dtype).view(4, -1, 2).unbind(-1)
    nearest, infinity = a.to(dtype), torch.tensor(INF, dtype=dtype)
    floor = torch.where(nearest > a, nearest.nextafter(-infinity), nearest)
    ceiling = torch.where(nearest < a, nearest.nextafter(infinity), nearest)
    same(odd, [nearest, nearest.nan_to_num(), floor, ceiling])
    assert not even.any()


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_widening_is_exact_for_every_value(dtype):
    instructions = [lambda x, y, m, part=part: S.vcvt(x, "float32", m, part=part) for part in (0, 1)]
    for values in torch.arange(-(2**15), 2**15).to(torch.int16).view(dtype).chunk(4):
        same(run(instructions, values, dtype=torch.float32), [values[0::2], values[1::2]])


def test_floats_round_to_integers_by_mode():
    a = floats()[0]
    modes = {"ROUND_R": a.round(), "ROUND_F": a.floor(), "ROUND_C": a.ceil(), "ROUND_Z": a.trunc()}
    modes["ROUND_A"] = (a.double().abs() + 0.5).floor().copysign(a)
    actual = run([lambda x, y, m, mode=mode: S.vcvt(x, "int32", m, round=mode) for mode in modes], a, dtype=torch.int32)
    same(actual, [whole.double().nan_to_num().clamp(-(2**31), 2**31 - 1) for whole in modes.values()])


@pytest.mark.parametrize(("rows", "width"), [(1, 1), (70, 63), (131, 1000)])
def test_half_precision_softmax_with_run_time_sizes_and_pitches(softmax, rows, width):
    x = torch.randn(rows, width + 5).half()[:, 2:-3]
    padded = torch.full((rows, width + 3), 7.0).half()
    softmax(x, padded[:, :width])
    torch.testing.assert_close(padded[:, :width], x.float().softmax(1).half())
    assert (padded[:, width:] == 7).all()


@pytest.fixture(scope="module")
def softmax():
    rows, width, x_pitch, y_pitch = (T.dynamic(name, "int64") for name in ("rows", "width", "x_pitch", "y_pitch"))

    @tilelang.jit(target="ascend")
    def build():
        @T.prim_func
        def softmax(
            x: T.StridedTensor((rows, width), (x_pitch, 1), "float16"),
            y: T.StridedTensor((rows, width), (y_pitch, 1), "float16"),
        ):
            with T.Kernel(64) as core:
                x_ub, y_ub = T.alloc_shared((1024,), "float16"), T.alloc_shared((1024,), "float16")
                used = T.alloc_var("int32", init=width)
                for step in T.serial(T.int32(T.ceildiv(rows - core, 64))):
                    T.copy(x[step * 64 + core, 0:used], x_ub[0:used])
                    with T.SimdVF():
                        total = S.alloc_var("float32")
                        total = S.vdup(0.0, "float32")
                        for i in T.serial(T.ceildiv(used, 64)):
                            mask = S.update_mask(used - i * 64)
                            total = S.vadd(total, S.vexp(S.vcvt(S.vld(x_ub[i * 64], "UNPK_B16"), "float32"), mask))
                        spread = S.vdupv(S.vcadd(total))
                        for i in T.serial(T.ceildiv(used, 64)):
                            mask = S.update_mask(used - i * 64)
                            share = S.vdiv(S.vexp(S.vcvt(S.vld(x_ub[i * 64], "UNPK_B16"), "float32")), spread)
                            S.vsts(y_ub[i * 64], S.vcvt(share, "float16", sat=False), mask, "PK_B32")
                    T.copy(y_ub[0:used], y[step * 64 + core, 0:used])

        return softmax

    return lambda *tensors: build()(*tensors)


def test_merging_fused_gathered_and_byte_wide_forms(ascend_c):
    x, flags = torch.randn(64), torch.randint(0, 200, (64,), dtype=torch.uint8)
    out, out_bytes = torch.zeros(5, 64), torch.zeros(64, dtype=torch.uint8)
    helpers = """
    __simd_vf__ void forms(float *ub, uint8_t *bytes) {
    using namespace simd_inst;
    vector_bool all = asc_create_mask_b32(PAT_ALL), some = asc_create_mask_b32(PAT_M3);
    vector_f32 v = vlds_norm(ub, 0), last = vlds_brc_elem(ub + 63, 0), merged = last, fused = v, chained = v;
    ::vadd(merged, v, v, some, MODE_MERGING);
    simd_inst::vmula(&fused, v, last, all, MODE_ZEROING);
    simd_inst::vmadd(&chained, v, last, some, MODE_MERGING);
    vector_s32 backwards = vci<int32_t>(0, DEC_ORDER);
    vsts_norm(merged, ub + 64, 0, all), vsts_norm(fused, ub + 128, 0, all), vsts_norm(chained, ub + 192, 0, all);
    vsts_norm(vgather2(ub, (vector_u32 &)backwards, all), ub + 256, 0, all);
    vector_u8 spread = vlds_unpack4(bytes, 0);
    vector_s32 wide = simd_inst::vadds((vector_s32 &)spread, 1, all, MODE_ZEROING);
    vsts_norm(simd_inst::vcvt<float>(wide, all, ROUND_R, MODE_ZEROING), ub + 320, 0, all);
    vsts_pack_quarter((vector_u8 &)wide, bytes, 0, some);
    }
    """
    body = """
    uint8_t *bytes = (uint8_t *)(ub + 384);
    asc_copy_gm2ub_align(ub, x, 1, 256, 0, 0, 0, {}, 256, 256);
    asc_copy_gm2ub_align(bytes, flags, 1, 64, 0, 0, 0, {}, 64, 64);
    asc_sync();
    forms(ub, bytes);
    asc_sync();
    asc_copy_ub2gm_align(out, ub + 64, 1, 1280, {}, 1280, 1280);
    asc_copy_ub2gm_align(out_bytes, bytes, 1, 64, {}, 64, 64);
    """
    _, report = ascend_c(body, helpers=helpers, ub_bytes=2048, x=x, flags=flags, out=out, out_bytes=out_bytes)
    assert report.findings == []
    some, wide = torch.arange(64) % 3 == 0, x.double()
    chained = torch.where(some, wide * wide + wide[63], wide)
    same(out, [torch.where(some, 2 * wide, wide[63]), wide + wide * wide[63], chained, wide.flip(0), flags + 1.0])
    assert torch.equal(out_bytes, flags + some)
