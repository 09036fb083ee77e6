"""A kernel that crashes, spins or deadlocks gives a finding at the line marked with its name; a long one does not."""

import os
import signal
import threading

import pytest
import torch

from generator.emulator import emulate
from generator.emulator.kernel import Allocation, Kernel, Parameter

# A long body counts for much effort, so that a loop with this in it outlasts the emulator's patience in little time.
HEAVY = f"/*{' ' * 16000}*/"
HELPERS = """
__attribute__((noinline)) int deeper(int depth) { return deeper(depth + 1) * 3 + depth; }  // recursion
__simd_vf__ void lanes(__ubuf__ int32_t *ub, int64_t count) {
  for (uint16_t i = 0; i < count; ++i) {  // wrapping_simd_counter
    HEAVY simd_inst::vsts_norm(vector_s32{}, ub, 0, asc_create_mask_b32(PAT_ALL));
  }
}
__simt_vf__ void one_thread_spins(__gm__ int32_t *out) {
  while (threadIdx.x == 40) { HEAVY out[0] += 1; }  // spinning_thread
}
__simt_vf__ void all_threads_spin() {
  do { HEAVY asc_syncthreads(); } while (true);  // spinning_barrier
}
__simt_vf__ __attribute__((noinline))
void hoard(__gm__ int32_t *out) { volatile int local[1 << 16]; local[out[0]] = 1; }  // large_array
__simt_vf__ void leave_early() {
  if (threadIdx.x >= 40) return;
  asc_syncthreads();  // partial_barrier
}
__simt_vf__ void part_ways() {
  if (threadIdx.x < 32) asc_syncthreads();
  else asc_syncthreads();  // two_barriers
}
__simt_vf__ void wait_for_every_block(__gm__ int32_t *out, __ubuf__ int32_t *ub) {
  volatile int mine = block_idx * 64 + threadIdx.x;
  ub[threadIdx.x] = 0;
  asc_syncthreads();
  if (threadIdx.x == 0) while (!asc_atomic_add(ub + 63, 0)) {}
  if (threadIdx.x == 63) {
    asc_atomic_add(ub + 63, asc_atomic_add(out, 1) + 1);
    while (asc_atomic_add(out, 0) < 4) {}
  }
  asc_syncthreads();
  asc_atomic_add(out + 1, mine);
}
"""
RUNAWAYS = {
    "empty_spin": ("hang", "while (1) {}"),
    "counter_that_misses": ("hang", "for (int64_t i = 1; i != 0; i += 2) { HEAVY out[0] = i; }"),
    "bound_of_years": ("hang", "for (int64_t i = 0; i < (1L << 60); ++i) { HEAVY ub[0] = i; }"),
    "outer_loop": ("hang", "for (;;) {\nfor (int i = 0; i < 100000; ++i) { HEAVY ub[0] = i; } }"),
    "endless_copies": ("hang", "while (1) { asc_copy_gm2ub_align(ub, out, 1, 64, 0, 0, 0, {}, 64, 64); asc_sync(); }"),
    "endless_flags": (
        "hang", "while (1) { asc_sync_notify(PIPE_V, PIPE_S, event_t(0)); asc_sync_wait(PIPE_V, PIPE_S, event_t(0)); }",
    ),
    "poll_in_vain": ("hang", "while (asc_load_dev(out) == 0) { HEAVY }"),
    "wrapping_simd_counter": ("hang", "lanes(ub, 70000);"),
    "spinning_thread": ("hang", "asc_vf_call<one_thread_spins>(cce::dim3(64), out);"),
    "spinning_barrier": ("hang", "asc_vf_call<all_threads_spin>(cce::dim3(64));"),
    "recursion": ("crash", "out[0] = deeper(0);"),
    "large_array": ("crash", "asc_vf_call<hoard>(cce::dim3(1), out);"),
    "null_call": ("crash", "((void (*)())(int64_t)out[0])();"),
    "trap": ("crash", "__builtin_trap();"),
    "partial_barrier": ("deadlock", "asc_vf_call<leave_early>(cce::dim3(64));"),
    "two_barriers": ("deadlock", "asc_vf_call<part_ways>(cce::dim3(64));"),
}  # fmt: skip
HONEST = {
    "counted": "int i = 0; while (1) { HEAVY if (!(i < 3000000)) { break; } ++i; } out[0] = i;",
    "through_data": f"bool done = false; int i = 0; while (!done) {{ {HEAVY * 20} done = out[i++]; }} out[0] = i;",
    "poll": "if (block_idx < 3) while (asc_atomic_add(out, 0) != 3 - block_idx) {}\n asc_atomic_add(out, 1);",
    "threads_poll": "asc_vf_call<wait_for_every_block>(cce::dim3(64), out, ub);",
    "minutes": "for (int64_t i = 0; i < (1L << 31); ++i) { ub[0] = i; }",
}
SCENARIOS = {name: code for name, (_, code) in RUNAWAYS.items()} | HONEST


def kernel_of(helpers, body):
    source = f"""#include <tl_templates/ascend/common.h>
{helpers}
extern "C" __global__ __vector__ void probe_kernel(__gm__ int32_t *out, int64_t which) {{
  __ubuf__ int32_t *ub = (__ubuf__ int32_t *)0;
  {body}
}}
extern "C" int call(int32_t *out, int64_t which, int64_t blocks, void *stream) {{
  probe_kernel<<<blocks, 1024, stream>>>(out, which);
  return 0;
}}"""
    parameters = (
        Parameter("out", "int32", True, True),
        *(Parameter(name, "int64", False) for name in ("which", "blocks")),
    )
    return Kernel("probe", source.replace("HEAVY", HEAVY), parameters, (Allocation("UB", ("ub",), 1024),))


KERNEL = kernel_of(
    HELPERS,
    "\n".join(f"if (which == {at}) {{ /* {name} */ {code} }}" for at, (name, code) in enumerate(SCENARIOS.items())),
)
# Block `which` and all after it fail, and the later ones sooner.
SHARED = kernel_of(
    "",
    """uint32_t state = block_idx;
  for (int i = 0; i < (block_idx <= which ? 2000000 : 0); ++i) state = state * 1664525 + 1013904223;
  out[16 * block_idx] = int(state) / (block_idx >= which ? out[16 * block_idx] : 1);""",
)


def run(name, out, blocks=1):
    return emulate.run(KERNEL, [out, list(SCENARIOS).index(name), blocks])


@pytest.fixture
def host_threads():
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)


@pytest.mark.parametrize("name", RUNAWAYS)
def test_a_runaway_is_stopped_at_its_line(name):
    (finding,) = run(name, torch.zeros(16, dtype=torch.int32), 64 if name == "poll_in_vain" else 1).findings
    lines = KERNEL.source.split("\n")
    assert finding.kind == RUNAWAYS[name][0]
    assert finding.line == next(number for number, line in enumerate(lines, 1) if f" {name}" in line)
    assert finding.core.startswith("AIV 0 of block")
    assert ("stack overflow" in finding.message) == (name in ("recursion", "large_array"))


@pytest.mark.parametrize(
    ("name", "blocks", "expected"),
    [
        ("counted", 1, [3000000, 0]),
        ("through_data", 1, [200000, 0]),
        ("poll", 4, [4, 0]),
        ("threads_poll", 4, [4, 32640]),
    ],
)
def test_a_long_or_waiting_loop_is_no_hang(name, blocks, expected):
    out = torch.zeros(200000, dtype=torch.int32)
    out[-1] = 1
    assert run(name, out, blocks).findings == []
    assert out[:2].tolist() == expected


@pytest.mark.parametrize("first_to_fail", [0, 5, 12])
def test_the_outcome_is_the_same_on_any_number_of_threads(host_threads, first_to_fail):
    outcomes = []
    for threads in (1, 4):
        host_threads(threads)
        out = torch.zeros(12, 16, dtype=torch.int32)
        outcomes.append((emulate.run(SHARED, [out, first_to_fail, 12]), out.tolist()))
    assert outcomes[0] == outcomes[1]
    assert [finding.core for finding in outcomes[0][0].findings] == [f"AIV 0 of block {first_to_fail}"][
        : first_to_fail < 12
    ]


def test_ctrl_c_stops_a_long_launch():
    out = torch.zeros(16, dtype=torch.int32)
    run("poll", out, 4)
    ctrl_c = threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT])
    ctrl_c.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            run("minutes", out)
    finally:
        ctrl_c.cancel()
    assert run("counted", out).findings == []


def test_a_compound_literal_a_lambda_in_a_loop_and_a_shadowed_block_survive_the_rewrites(ascend_c):
    helpers = """struct Pair { int a, b; };
__simt_vf__ void note(int32_t block_idx, __gm__ int32_t *out) {
  out[2] = block_idx;
}"""
    body = """for (int i = 0; i < out[0] + 200; ++i) {
      Pair pair = (Pair){i + 1, i * 2};
      auto larger = [=](int least) { if (pair.b < least) return least; return pair.b; };
      out[1] = larger(3) + pair.a;
    }
    asc_vf_call<note>(cce::dim3(1), block_idx + 7, out_block);"""
    out, out_block = torch.zeros(2, 64, dtype=torch.int32)
    _, report = ascend_c(body, helpers=helpers, out=out, out_block=out_block)
    assert not report.findings and out[1] == 398 + 200 and out_block[2] == 7
