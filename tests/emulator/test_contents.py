"""Unwritten reads, overruns between buffers and missing barriers: each fault beside the legal kernel closest to it."""

import ctypes

import pytest
import tilelang.ascend.language as T
import torch

from generator.emulator import emulate
from generator.emulator.kernel import Allocation, Buffer, Kernel, Parameter, Placement
from generator.emulator.launch import launch
from generator.emulator.lowering import lower
from generator.emulator.unwritten import bitmap_bytes

SOURCE = """\
#include <tl_templates/ascend/common.h>
#include <tl_templates/ascend/simd_inst.h>
using namespace simd_inst;
#define SYNC(from, to) asc_sync_notify(from, to, event_t(0)), asc_sync_wait(from, to, event_t(0))
#define IN(to, from, n) asc_copy_gm2ub_align(to, from, 1, (n) * 4, 0, 0, 0, {{}}, 0, 0), SYNC(PIPE_MTE2, PIPE_V)
#define OUT(from, n) SYNC(PIPE_V, PIPE_MTE3), asc_copy_ub2gm_align(out + block_idx * 64, from, 1, (n) * 4, {{}}, 0, 0)
#define FIRST(n) asc_create_mask_b32(PAT_VL##n)
#define ALL FIRST(64)
#define LOAD(from) vlds_norm(from, 0)
#define STORE(to, value, mask) vsts_norm(value, to, 0, mask)
#define SPLAT(value) vdup<float>(float(value), ALL, MODE_ZEROING)
#define BUFFERS __ubuf__ float *a, __ubuf__ float *b, __ubuf__ float *c
{functions}
extern "C" __global__ __mix__(1, 2) void probe_kernel(__gm__ float *x, __gm__ float *out, int which) {{
  __ubuf__ float *a = (__ubuf__ float *)0, *b = a + 128, *c = a + 256;
  float *l1 = nullptr, *l0 = nullptr;
  if (asc_get_sub_block_id()) return;
{bodies}
}}
extern "C" int call(__gm__ float *x, __gm__ float *out, int which, void *stream) {{
  probe_kernel<<<3, 1536, stream>>>(x, out, which);
  return 0;
}}
"""
UB = Allocation(
    "UB", ("a", "b", "c"), 1536, (Placement("a", 0, 512), Placement("b", 512, 512), Placement("c", 1024, 512))
)
HERE = " // here\n"


def scalar(body):
    return "", f"if ASC_IS_AIV {{ {body} }}"


def simd(body, loaded=64, stored=64):
    """Copy into a, run a SIMD function, and copy c out."""
    function = f"__simd_vf__ inline void NAME(BUFFERS) {{\n{body}\n}}"
    return function, f"if ASC_IS_AIV {{ IN(a, x, {loaded}); NAME(a, b, c); OUT(c, {stored}); }}"


def simt(body, loaded=64, stored=64):
    function = f"__simt_vf__ inline void NAME(BUFFERS, __gm__ float *x) {{ int t = threadIdx.x;\n{body}\n}}"
    call = "asc_vf_call<NAME>(cce::dim3(64), a, b, c, x)"
    return function, f"if ASC_IS_AIV {{ IN(a, x, {loaded}); {call}; OUT(c, {stored}); }}"


def cube(rows=16, stored=4, clear="true", marked=""):
    """Multiply `rows` rows of 8 columns by their transpose, and copy out the result's first `stored` x 4."""
    steps = {
        "in": f"asc_set_gm2l1_nz_para(1, 1, 16, 0); asc_copy_gm2l1_nd2nz(l1, x, 32, {{}}, {rows}, 8, 0, 0);",
        "load": "SYNC(PIPE_MTE2, PIPE_MTE1); asc_copy_l12l0a(l0, l1, 0, 0, 1, 1, 1, 1);",
        "other": "asc_copy_l12l0b(l0, l1, 0, 0, 1, 1, 1, 1); SYNC(PIPE_MTE1, PIPE_M);",
        "multiply": f"asc_mmad(l0, l0, l0, 16, 8, 16, 0, true, false, {clear}); SYNC(PIPE_M, PIPE_FIX);",
        "out": "asc_set_l0c_copy_nz_para(1, 0, 0);"
        f"asc_copy_l0c2gm(out + block_idx * 64, l0, 4, {stored}, 4, 16, {{}}, {{}}, {{}}, {{}}, 0, 1, 0, 0);",
    }
    return (
        "",
        f"if ASC_IS_AIC {{ {''.join(step + (HERE if name == marked else chr(10)) for name, step in steps.items())} }}",
    )


def reduced(call, mask, kind="float"):
    load = f"auto v = LOAD(({kind} *)a);{HERE}"
    return f"{load} STORE(({kind} *)c, {call}(v, {mask}, MODE_ZEROING), ALL);"


def twice(first, barrier, second):
    between = f"mem_bar({barrier});" if barrier else ""
    return simd(f"auto v = LOAD(a), one = SPLAT(1);\n{first}\n{between}\n{second}{HERE}STORE(c, v, ALL);")


PUT, GET, PUT_ONES = "STORE(b, v, ALL);", "v = LOAD(b);", "STORE(b, one, ALL);"
LEGAL = {
    "a tail that is masked off": simd(reduced("vcadd", "FIRST(32)"), loaded=32),
    "a tail that is computed but not copied out": simd("STORE(c, LOAD(a), ALL);", loaded=32, stored=32),
    "threads that compute past the tail": simt("c[t] = a[t] * 2;", loaded=32, stored=32),
    "rows of a fractal that are not copied out": cube(rows=4),
    "a load that runs into the next buffer": simd("STORE(c, LOAD(a + 96), ALL);", loaded=128, stored=32),
    "a store masked at its buffer's end": simd("STORE(b + 96, LOAD(a), FIRST(32)); STORE(c, LOAD(a), ALL);"),
    "a load after a store and its barrier": twice(PUT, "VST_VLD", GET),
    "a load after a barrier for everything": twice(PUT, "VV_ALL", GET),
    "two stores with their barrier": twice(PUT, "VST_VST", PUT_ONES),
    "the same store twice": twice(PUT, "", PUT),
    "stores to different lanes": twice("STORE(b, v, FIRST(1));", "", "vsts_1st(one, b + 1, 0, ALL);"),
    "an update in place": twice(PUT, "VST_VLD", "STORE(b, vadd(LOAD(b), one, ALL, MODE_ZEROING), ALL);"),
    "a store after a load and its barrier": twice("v = LOAD(a);", "VLD_VST", "STORE(a, one, ALL);"),
    "a scalar load after its barrier": twice(PUT, "VST_LD", "v = SPLAT(b[3]);"),
    "padding between rows that are copied out": simt("if (t % 32 < 24) c[t] = a[t];"),
    "warps with a barrier between them": simt("b[t] = a[t]; asc_syncthreads(); c[t] = b[63 - t];"),
    "warps that store the same value": simt("b[0] = a[0]; c[t] = b[0];"),
    "warps that add atomically": simt("asc_atomic_add(a, 1.f); c[t] = 1;"),
    "a load in the next function": (simd(PUT_ONES.replace("one", "SPLAT(1)") + "STORE(c, LOAD(a), ALL);")[0],
        "if ASC_IS_AIV { IN(a, x, 64); NAME(a, b, c); NAME(b, a, c); OUT(c, 64); }"),
}  # fmt: skip
UNWRITTEN = {
    "a missing copy in": (simd(f"STORE(c, LOAD(b), ALL);{HERE}"), "b"),
    "a sum over a tail": (simd(reduced("vcadd", "ALL"), loaded=32), "a"),
    "a maximum of integers over a tail": (simd(reduced("vcmax", "ALL", "int32_t"), loaded=32), "a"),
    "an unsigned minimum over a tail": (simd(reduced("vcmin", "ALL", "uint32_t"), loaded=32), "a"),
    "a tail in the last block alone": (simd(reduced("vcadd", "ALL"), loaded="block_idx == 2 ? 32 : 64"), "a"),
    "a maximum that passes over NaN": (simt(f"c[t] = fmaxf(a[t], 1);{HERE}", loaded=32), "a"),
    "a minimum that passes over NaN": (simt(f"c[t] = fminf(a[t], -1);{HERE}", loaded=32), "a"),
    "an accumulator, after a harmless read": (simt(f"b[t] = a[t + 64];\nc[t] += a[t];{HERE}"), "c"),
    "a branch": (simt(f"bool big = b[t] > 0;{HERE}c[t] = big ? 1 : 2;"), "b"),
    "an index": (simt(f"int at = ((int *)b)[t];{HERE}c[t] = x[at];"), "b"),
    "a copy out of one block too many": (scalar(f"IN(c, x, 56); OUT(c, 64);{HERE}"), "c"),
    "a copy out of nothing": (scalar(f"OUT(c, 64);{HERE}"), "c"),
    "rows of a fractal that are copied out": (cube(rows=4, stored=8, marked="load"), "L1"),
    "a multiply that accumulates into nothing": (cube(clear="false", marked="multiply"), "L0C"),
}
OVERRUNS = {
    "a copy": scalar(f"IN(a + 64, x, 72);{HERE}"),
    "a SIMD store": simd(f"STORE(a + 96, SPLAT(1), ALL);{HERE}"),
    "a loop of SIMD stores": simd(
        f"for (int i = 0; i < 3 + a[0] * 0; ++i) STORE(a + 64 * i + 64, SPLAT(1), ALL);{HERE}"
    ),
    "threads": simt(f"a[96 + t] = 1;{HERE}"),
    "a turn of an unrolled loop": simt(
        "auto *buf_dyn_shmem = a;\n"
        f"for (int i = 0; i < 3; ++i) {{ ((__ubuf__ float *)buf_dyn_shmem)[i * 64 + t] = 1; }}{HERE}"
    ),
    "a scalar loop": scalar(f"for (int i = 0; i < 129; ++i) a[i] = i;{HERE}"),
}
UNORDERED = {
    "a load after a store": (twice(PUT, "", GET), "VST_VLD"),
    "a load after the wrong barrier": (twice(PUT, "VST_VST", GET), "VST_VLD"),
    "a broadcast after a store": (twice(PUT, "", "v = vlds_brc_elem(b + 9, 0);"), "VST_VLD"),
    "a store after a store": (twice(PUT, "", PUT_ONES), "VST_VST"),
    "a store after a load": (twice("v = LOAD(a);", "VST_VLD", "STORE(a, one, ALL);"), "VLD_VST"),
    "a scalar load after a store": (twice(PUT, "VST_VLD", "v = SPLAT(b[3]);"), "VST_LD"),
    "a load after a scalar store": (twice("a[5] = 2;", "", "v = LOAD(a);"), "ST_VLD"),
}
WARP_RACES = {
    "a read of another warp's store": (simt(f"b[t] = a[t];\nc[t] = b[t % 32];{HERE}"), "read_after_write"),
    "a store over what another warp read": (simt(f"c[t] = a[32 + t];\na[t] = 0;{HERE}", loaded=96), "write_after_read"),
    "two warps' stores": (simt(f"c[t % 32] = a[t];{HERE}", stored=32), "write_after_write"),
}
OTHERS = {
    "fill": simd("STORE(c, LOAD(a), ALL);"),
    "copy the output": scalar(f"IN(a, out + block_idx * 64, 64);{HERE} OUT(a, 64);"),
    "add to the output": scalar(
        f"IN(a, x, 64); asc_set_atomic_add_float();\nOUT(a, 64);{HERE} asc_set_atomic_none();"
    ),
    "count, with a tail": (simt("c[t] = a[t] + 1;")[0],
        "if ASC_IS_AIV { IN(a, out + block_idx * 64, 32); asc_vf_call<NAME>(cce::dim3(64), a, b, c, x); OUT(c, 32); }"),
}  # fmt: skip
SCENARIOS = LEGAL | OVERRUNS | OTHERS | {name: row[0] for name, row in (UNWRITTEN | UNORDERED | WARP_RACES).items()}


def probe():
    functions, bodies = [], []
    for which, (function, body) in enumerate(SCENARIOS.values()):
        marks = {"NAME": f"function_{which}", "// here": f"// here {which}."}
        for old, new in marks.items():
            function, body = function.replace(old, new), body.replace(old, new)
        functions.append(function)
        bodies.append(f"if (which == {which}) {{ {body} }}")
    source = SOURCE.format(functions="\n".join(functions), bodies="\n".join(bodies))
    parameters = (
        Parameter("x", "float32", True),
        Parameter("out", "float32", True, True),
        Parameter("which", "int32", False),
    )
    return Kernel("probe", source, parameters, (UB,))


KERNEL = probe()


def run(name, out=None, written=None):
    x, out = torch.rand(128) + 1, torch.zeros(192) if out is None else out
    arguments = [Buffer(x.data_ptr(), 512), Buffer(out.data_ptr(), 768, ctypes.addressof(written) if written else 0)]
    return launch(emulate._library(KERNEL), KERNEL, [*arguments, list(SCENARIOS).index(name)]).findings


def failure_at_mark(name, kind, **options):
    (finding,) = run(name, **options)
    assert finding.kind == kind, finding
    assert KERNEL.source.split("\n")[finding.line - 1].endswith(f"// here {list(SCENARIOS).index(name)}.")
    return finding.failure(KERNEL)


@pytest.mark.parametrize("name", LEGAL)
def test_legal_kernels_pass(name):
    assert run(name) == []


@pytest.mark.parametrize("name", UNWRITTEN)
def test_an_unwritten_value_that_matters_is_blamed_on_its_first_read(name):
    finding = failure_at_mark(name, "uninitialised").finding
    assert UNWRITTEN[name][1] == (finding.buffer or finding.memory)
    assert finding.fix


@pytest.mark.parametrize("name", OVERRUNS)
def test_an_overrun_names_both_buffers(name):
    failure = failure_at_mark(name, "out_of_bounds")
    assert failure.finding.buffer == "a"
    assert "into b" in failure.message


@pytest.mark.parametrize("name", UNORDERED)
def test_a_missing_barrier_is_named(name):
    assert f'"{UNORDERED[name][1]}"' in failure_at_mark(name, "missing_barrier").finding.fix


@pytest.mark.parametrize("name", WARP_RACES)
def test_warps_that_conflict_need_a_barrier(name):
    finding = failure_at_mark(name, "race").finding
    assert finding.hazard == WARP_RACES[name][1]
    assert "asc_syncthreads" in finding.fix


def test_an_atomic_copy_reads_what_it_adds_to():
    written = ctypes.create_string_buffer(bitmap_bytes(768))
    assert failure_at_mark("add to the output", "uninitialised", written=written).finding.buffer == "out"


def test_fresh_global_memory_is_unwritten_until_a_launch_writes_it():
    written = ctypes.create_string_buffer(bitmap_bytes(768))
    assert failure_at_mark("copy the output", "uninitialised", written=written).finding.buffer == "out"
    written = ctypes.create_string_buffer(bitmap_bytes(768))
    assert run("fill", written=written) == run("copy the output", written=written) == []


def test_replays_leave_the_results_as_one_run_made_them():
    out = torch.zeros(3, 64)
    assert run("count, with a tail", out) == []
    assert out[:, :32].eq(1).all() and not out[:, 32:].any()


def test_lowering_recovers_each_buffers_place_and_versions():
    @T.prim_func
    def staged(x: T.Tensor((4, 256), "float32"), y: T.Tensor((4, 256), "float16")):
        with T.Kernel(1):
            wide, thin = T.alloc_shared((256,), "float32"), T.alloc_shared((256,), "float16")
            T.annotate_buffer_versions({wide: 2, thin: 1})
            for row in T.Pipelined(4, num_stages=2):
                T.copy(x[row, :], wide)
                with T.SimtVF(threads=64):
                    for column in T.Parallel(256):
                        thin[column] = wide[column]
                T.copy(thin, y[row, :])

    kernel = lower(staged)
    assert set(kernel.allocations[0].placements) == {Placement("wide", 0, 2048, 2), Placement("thin", 2048, 512)}
    assert "((__ubuf__ half *)buf_dyn_shmem)[1024]" in kernel.source
    assert [kernel.buffer_at("UB", offset) for offset in (2047, 2048, 2560)] == ["wide", "thin", None]
