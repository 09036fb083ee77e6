"""Carries, long products, histograms and float4, against NumPy's wider arithmetic; and the scratchpad SS."""

import numpy as np
import pytest
import torch

E2M1 = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6], dtype=np.float32)
ROWS = "add_low add_high sub_low sub_high product_low product_high signed_high counts cumulative fp4 fp4_floor widened"
HELPERS = f"""
using namespace simd_inst;
enum Row {{ {ROWS.replace(" ", ", ")} }};
__simd_vf__ inline void compute(__ubuf__ uint32_t *in, __ubuf__ uint32_t *out) {{
  vector_bool all = asc_create_mask_b8(PAT_ALL);
  auto put = [&](Row row, auto value) {{ vsts_norm<uint32_t>((vector_u32 &)value, out, 64 * row, all); }};
  auto a = vlds_norm(in, 0), a_high = vlds_norm(in, 64), b = vlds_norm(in, 128), b_high = vlds_norm(in, 192);
  auto sum = vaddc(a, b, all), difference = vsubc(a, b, all);
  put(add_low, sum.v1), put(add_high, vaddcs(a_high, b_high, sum.v0, all).v1);
  put(sub_low, difference.v1), put(sub_high, vsubcs(a_high, b_high, difference.v0, all).v1);
  put(product_low, vmull(a, b, all).v0), put(product_high, vmull(a, b, all).v1);
  put(signed_high, vmull((vector_s32 &)a, (vector_s32 &)b, all).v1);
  auto bins = vdup<uint16_t>(1, all, MODE_ZEROING), running = bins;
  dhistv2(&bins, (vector_u8 &)a, asc_create_mask_b8(PAT_VL128), Bin_N0);
  chistv2(&running, (vector_u8 &)a, all, Bin_N1);
  put(counts, bins), put(cumulative, running);
  auto reals = vlds_norm((bfloat16_t *)in, 512);
  auto codes = simd_inst::vcvt<float4_e2m1x2_t>(reals, all, ROUND_R, PART_P0, MODE_ZEROING);
  put(fp4, codes), put(fp4_floor, simd_inst::vcvt<float4_e2m1x2_t>(reals, all, ROUND_F, PART_P2, MODE_ZEROING));
  put(widened, simd_inst::vcvt<bfloat16_t>(codes, all, PART_P0, MODE_ZEROING));
}}
"""
BODY = """
asc_copy_gm2ub_align((int32_t *)ub, x, 1, 5 * 256, 0, 0, false, {}, 0, 0);
asc_sync_notify(PIPE_MTE2, PIPE_V, event_t(0)), asc_sync_wait(PIPE_MTE2, PIPE_V, event_t(0));
compute((uint32_t *)ub, (uint32_t *)ub + 512);
asc_sync_notify(PIPE_V, PIPE_MTE3, event_t(0)), asc_sync_wait(PIPE_V, PIPE_MTE3, event_t(0));
asc_copy_ub2gm_align(out, ub + 512, 1, (widened + 1) * 256, {}, 0, 0);
"""
WORDS = np.random.default_rng(0).integers(0, 2**32, (4, 64), dtype=np.uint32)
REALS = np.arange(-64, 64, dtype=np.float32) / 8


@pytest.fixture
def rows(ascend_c):
    x = torch.cat([torch.from_numpy(WORDS.view(np.int32)).flatten(), torch.tensor(REALS).bfloat16().view(torch.int32)])
    out = torch.zeros(len(ROWS.split()), 64, dtype=torch.int32)
    _, report = ascend_c(BODY, helpers=HELPERS, ub_bytes=8192, x=x, out=out)
    assert report.findings == []
    return dict(zip(ROWS.split(), out.numpy().view(np.uint32), strict=True))


def joined(low, high):
    return low.astype(np.uint64) | high.astype(np.uint64) << 32


def test_carries_chain_into_64_bit_sums_and_differences(rows):
    a, b = joined(*WORDS[:2]), joined(*WORDS[2:])
    assert np.array_equal(joined(rows["add_low"], rows["add_high"]), a + b)
    assert np.array_equal(joined(rows["sub_low"], rows["sub_high"]), a - b)


def test_a_long_product_keeps_its_high_half(rows):
    a, b = WORDS[::2]
    assert np.array_equal(joined(rows["product_low"], rows["product_high"]), a.astype(np.uint64) * b)
    assert np.array_equal(
        rows["signed_high"].view(np.int32), a.view(np.int32).astype(np.int64) * b.view(np.int32) >> 32
    )


def test_histograms_add_the_active_bytes_to_their_counts(rows):
    values = WORDS[0].view(np.uint8)
    assert np.array_equal(rows["counts"].view(np.uint16), 1 + np.bincount(values[:128], minlength=256)[:128])
    assert np.array_equal(rows["cumulative"].view(np.uint16), 1 + np.bincount(values, minlength=256).cumsum()[128:])


def test_float4_rounds_and_saturates(rows):
    def decoded(pairs):
        codes = np.stack([pairs & 15, pairs >> 4], axis=1).flatten()
        return E2M1[codes & 7] * np.where(codes & 8, -1, 1)

    even_first = np.concatenate([E2M1[::2], -E2M1[::2], E2M1, -E2M1])
    nearest = even_first[np.abs(REALS[:, None] - even_first).argmin(axis=1)]
    below = np.where(even_first <= REALS[:, None], even_first, -6).max(axis=1)
    assert np.array_equal(decoded(rows["fp4"]), nearest)
    assert np.array_equal(decoded(rows["fp4_floor"] >> 16), below)
    assert np.array_equal(torch.from_numpy(rows["widened"].view(np.int16)).view(torch.bfloat16).float(), nearest)


def test_a_blocks_cores_share_ss(ascend_c):
    body = """
    volatile __ssbuf__ uint32_t *words = (volatile __ssbuf__ uint32_t *)0;
    if (ASC_IS_AIV) {
      words[asc_get_sub_block_id()] = 10 * block_idx + asc_get_sub_block_id() + 1;
      asc_sync_block_arrive(PIPE_S, 0);
    } else {
      asc_sync_block_wait(PIPE_S, 0);
      asc_store_dev(&out[block_idx], int32_t(100 * words[0] + words[1]));
    }
    """
    out = torch.zeros(2, dtype=torch.int32)
    _, report = ascend_c(body, geometry="__mix__(1, 2)", blocks=2, out=out)
    assert report.findings == []
    assert out.tolist() == [102, 1112]
