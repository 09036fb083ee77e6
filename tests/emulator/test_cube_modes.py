"""The Cube's block-scaled, integer and GEMV modes, and fractal output, each against PyTorch."""

import pytest
import torch

M, N, K = 32, 64, 128
E2M1 = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6])
SCENARIOS = ["fp8", "fp4", "fp4_transposed", "int8", "gemv", "fractal", "bias", "quantised", "column_major"]
HELPERS = f"""
enum {{ {", ".join(SCENARIOS)} }};
constexpr int M = {M}, N = {N}, K = {K};
void hand_over(pipe_t from, pipe_t to) {{ asc_sync_notify(from, to, event_t(0)); asc_sync_wait(from, to, event_t(0)); }}
void to_l1(int at, uint8_t *from, int rows, int bytes) {{
  asc_set_gm2l1_nz_para(1, 1, rows, 0);
  asc_copy_gm2l1_nd2nz((uint8_t *)0 + at, from, bytes, {{}}, rows, bytes, 0, false);
}}
template <class A, class B, bool scaled, class C = float> void multiply(int scenario) {{
  constexpr int groups = K / 32 / (std::is_same_v<A, float4_e2m1x2_t> ? 2 : 1);
  A *a = (A *)1024;
  B *b = (B *)0;
  if (scenario == gemv) asc_copy_l12l0a(a, (A *)0, 0, 0, 1, 1, 1, 1);
  else asc_copy_l12l0a(a, (A *)0, 0, 0, M / 16, groups, M / 16, M / 16);
  if (scenario == fp4_transposed) asc_copy_l12l0b_transpose(b, (B *)8192, 0, 0, K / 16, N / 64, K / 16, N / 16);
  else asc_copy_l12l0b(b, (B *)8192, 0, 0, N / 16, groups, N / 16, N / 16);
  asc_copy_l12l0a_mx(uint64_t(a) / 16, (fp8_e8m0_t *)16384, 0, 0, M / 16, K / 64, K / 64, K / 64);
  asc_copy_l12l0b_mx(uint64_t(b) / 16, (fp8_e8m0_t *)16384, M / 16, 0, N / 16, K / 64, K / 64, K / 64);
  hand_over(PIPE_MTE1, PIPE_M);
  if (scaled) asc_mmad_mx((C *)0, a, b, M, K, N, 0, true, false, true);
  else asc_mmad((C *)0, a, b, scenario == gemv ? 1 : M, K, N, 0, scenario != gemv, scenario == bias, scenario != bias);
  hand_over(PIPE_M, PIPE_FIX);
}}
"""
BODY = """
int scenario = which[0], bytes = scenario == fp4 || scenario == fp4_transposed ? K / 2 : K;
scenario == gemv ? to_l1(0, a, 16, 32) : to_l1(0, a, M, bytes);
scenario == fp4_transposed ? to_l1(8192, b, K, N / 2) : to_l1(8192, b, N, bytes);
asc_set_gm2l1_nz_para(1, 1, K / 64, 0);
asc_copy_gm2l1_dn2nz((uint16_t *)16384, (uint16_t *)scales, K / 32, {}, K / 64, M + N, 0, false);
hand_over(PIPE_MTE2, PIPE_MTE1);
if (scenario == fp8) multiply<float8_e4m3_t, float8_e5m2_t, true>(scenario);
else if (bytes < K) multiply<float4_e2m1x2_t, float4_e2m1x2_t, true>(scenario);
else multiply<int8_t, int8_t, false, int32_t>(scenario);
int rows = scenario == gemv ? 1 : M, stride = scenario == fractal ? M * 16 : N;
asc_copy_l0c2gm(out, (int32_t *)0, N, rows, stride, scenario == gemv ? 16 : M, {}, {},
                asc_quant_mode(scenario == quantised ? 9 : 0), {}, false, scenario != fractal,
                scenario == column_major, false);
"""


@pytest.fixture
def cube(ascend_c):
    def run(scenario, a, b, scales=None):
        out = torch.zeros(M, N, dtype=torch.int32)
        scales = torch.zeros(M + N, K // 32, dtype=torch.uint8) if scales is None else scales
        which = torch.tensor([SCENARIOS.index(scenario)], dtype=torch.int32)
        tensors = {"which": which, "a": a.view(torch.uint8), "b": b.view(torch.uint8), "scales": scales, "out": out}
        _, report = ascend_c(BODY, helpers=HELPERS, geometry="__cube__", **tensors)
        return out, report.findings

    return run


def packed(codes):
    return (codes[:, ::2] | codes[:, 1::2] << 4).to(torch.uint8).contiguous()


@pytest.mark.parametrize("scenario", ["fp8", "fp4", "fp4_transposed"])
def test_each_run_of_32_has_its_own_scale(cube, scenario):
    codes, scales = torch.randint(0, 16, (M + N, K)), torch.randint(125, 130, (M + N, K // 32), dtype=torch.uint8)
    values = E2M1[codes]
    if scenario == "fp8":
        a, b = values[:M].to(torch.float8_e4m3fn), values[M:].to(torch.float8_e5m2)
    else:
        a, b = packed(codes[:M]), packed(codes[M:] if scenario == "fp4" else codes[M:].T)
    out, findings = cube(scenario, a, b, scales)
    scaled = values * scales.view(torch.float8_e8m0fnu).float().repeat_interleave(32, dim=1)
    assert findings == []
    assert torch.equal(out.view(torch.float32), scaled[:M] @ scaled[M:].T)


@pytest.mark.parametrize(
    ("scenario", "arrange"),
    [
        ("int8", lambda product: product),
        ("gemv", lambda product: torch.cat([product[:1], 0 * product[1:]])),
        ("fractal", lambda product: product.view(M, -1, 16).transpose(0, 1).reshape(M, N)),
    ],
)
def test_integers_are_exact(cube, scenario, arrange):
    a, b = torch.randint(-128, 128, (M + N, K), dtype=torch.int8).split([M, N])
    out, findings = cube(scenario, a, b)
    assert findings == []
    assert torch.equal(out, arrange(a.int() @ b.int().T))


@pytest.mark.parametrize(
    ("scenario", "words"),
    [
        ("bias", "asc_mmad with a bias table"),
        ("quantised", "asc_copy_l0c2gm with quantisation"),
        ("column_major", "asc_copy_l0c2gm with column-major"),
    ],
)
def test_other_modes_stop_with_the_calls_name(cube, scenario, words):
    _, (finding,) = cube(scenario, torch.zeros(M, K, dtype=torch.int8), torch.zeros(N, K, dtype=torch.int8))
    assert finding.kind == "not_modelled"
    assert words in finding.message
