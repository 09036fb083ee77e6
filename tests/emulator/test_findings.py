"""Each check fires with its kind, its buffer and the line at fault, which is the one marked `// here`."""

import pytest
import torch

from generator.contract import FailureError
from generator.emulator.kernel import Allocation

THREADS = "asc_vf_call<body>(cce::dim3(32), x, out, ub);"
ALL = "asc_create_mask_b32(PAT_ALL)"
L1 = "__cbuf__ float *l1 = (__cbuf__ float *)0;"
MIX = {"geometry": "__mix__(1, 2)"}


def load(to="ub", source="&x[0]", rows=1, size=32, pitch=32):
    return f"asc_copy_gm2ub_align({to}, {source}, {rows}, {size}, 0, 0, 0, {{}}, {size}, {pitch}); // here"


def in_threads(statement, **options):
    helpers = f"__simt_vf__ void body(__gm__ float *x, __gm__ float *out, __ubuf__ float *ub) {{\n{statement}\n}}"
    return {"helpers": helpers, **options}


FAULTS = {
    "a copy one byte too long": (load(size=257), {}, "out_of_bounds", "x", "bytes 0 to 257 of x"),
    "a copy wholly in the next buffer": (load(source="&x[64]"), {}, "out_of_bounds", "x", "bytes 256 to 288 of x"),
    "a copy before the start": (load(source="&out[-8]"), {}, "out_of_bounds", "out", "bytes -32 to 0"),
    "a copy past the allocation": (load(to="ub + 248", size=64), {}, "out_of_bounds", "UB", "1024 bytes (ub)"),
    "a copy to an odd address": (load(to="ub + 1"), {}, "misaligned", "UB", "4 bytes past a multiple of 32"),
    "a copy with an odd pitch": (load(rows=2, size=8, pitch=16), {}, "misaligned", "UB", "pitch"),
    "too many rows": (load(rows=4096), {}, "out_of_bounds", None, "0 to 4095"),
    "a write to an input": (
        "asc_copy_ub2gm_align(x, ub, 1, 4, {}, 4, 4); // here", {}, "input_changed", "x", "read-only",
    ),
    "a store past the allocation": (
        f"simd_inst::vsts_norm(vector_f32{{}}, ub + 200, 0, {ALL}); // here", {}, "out_of_bounds", "UB", "800 to 1056",
    ),
    "a misaligned load": ("simd_inst::vlds_norm(ub + 4, 0); // here", {}, "misaligned", "UB", "16 bytes past"),
    "a thread reads past the end": (
        THREADS, in_threads("out[0] = x[33 + threadIdx.x]; // here"), "out_of_bounds", "x", "bytes 256 to 260",
    ),
    "a thread writes far away": (
        THREADS, in_threads("*(out + (1L << 33)) = 1; // here"), "out_of_bounds", "out", "a write",
    ),
    "a thread overruns UB": (THREADS, in_threads("ub[256] = 1; // here"), "out_of_bounds", "UB", "1024 to 1028"),
    "too much UB for SIMT": (THREADS + " // here", in_threads("", ub_bytes=217 * 1024), "capacity", "UB", "221184"),
    "too much L1": (
        L1 + " // here", {"geometry": "__cube__", "allocations": [Allocation("L1", ("a",), 2**19 + 1)]},
        "capacity", "L1", "which holds 524288",
    ),
    "too much L0A": (
        f"{L1} asc_copy_l12l0a(l1, l1, 0, 0, 16, 9, 16, 16); // here", {"geometry": "__cube__"},
        "out_of_bounds", "L0A", "73728",
    ),
    "a pipe's wait with no signal": (
        "asc_sync_notify(PIPE_V, PIPE_MTE3, event_t(0));\nasc_sync_wait(PIPE_V, PIPE_MTE3, event_t(1)); // here", {},
        "deadlock", None, "a wait for event 1 from pipe V",
    ),
    "only one Vector core is signalled": (
        "if ASC_IS_AIC asc_sync_intra_arrive(PIPE_FIX, 2);\nelse asc_sync_intra_wait(PIPE_V, 2); // here", MIX,
        "deadlock", None, "flag 2",
    ),
    "a barrier for more blocks than fit": (
        "asc_sync_inter_wait(PIPE_S, 0); // here", {"blocks": 65}, "deadlock", None, "only 64",
    ),
    "a segmentation fault": ("((void (*)(void))out)(); // anywhere", {}, "crash", None, "invalid address"),
    "a call that is declared but not modelled": ("hatan2(); // here", {}, "not_modelled", None, "hatan2"),
}  # fmt: skip


@pytest.mark.parametrize(("body", "options", "kind", "buffer", "words"), FAULTS.values(), ids=FAULTS)
def test_a_fault_is_found(ascend_c, body, options, kind, buffer, words):
    x, out = torch.zeros(2, 64)  # side by side, so that an overrun of one lands in the other
    kernel, report = ascend_c(body, **options, x=x, out=out)
    (finding,) = report.findings
    assert (finding.kind, finding.buffer) == (kind, buffer)
    assert words in finding.message
    unit = {"__cube__": "AIC", "__mix__(1, 2)": "AIV 1"}.get(options.get("geometry"), "AIV 0")
    assert finding.core == f"{unit} of block 0"
    if "// here" in kernel.source:
        assert kernel.source.split("\n")[finding.line - 1].endswith("// here")
        assert finding.failure(kernel).place == f"kernel/op_kernel/probe.asc:{finding.line}"


def test_too_much_ub_is_found_at_its_declaration(ascend_c):
    kernel, report = ascend_c("", ub_bytes=512 * 1024, x=torch.zeros(1))
    (finding,) = report.findings
    assert finding.kind == "capacity"
    assert "__ubuf__ float *ub" in kernel.source.split("\n")[finding.line - 1]


def test_a_library_works_again_after_a_finding(ascend_c):
    out = torch.zeros(4)
    kinds = [
        [finding.kind for finding in ascend_c("out[at[0]] = 1;", at=torch.tensor([at]), out=out)[1].findings]
        for at in (4, 3)
    ]
    assert kinds == [["out_of_bounds"], []]
    assert out.tolist() == [0, 0, 0, 1]


def test_masked_lanes_and_empty_copies_may_lie_outside(ascend_c):
    body = "simd_inst::vsts_norm(vector_f32{}, ub + 248, 0, simd_inst::update_mask_b32(8));"
    body += load(source="&x[99]", size=0)
    assert ascend_c(body, x=torch.zeros(4))[1].findings == []


def test_a_block_does_not_inherit_what_the_last_one_wrote(ascend_c):
    out = torch.zeros(2, 8)
    body = "if (block_idx) asc_copy_ub2gm_align(&out[8 * block_idx], ub, 1, 32, {}, 32, 32);\n"
    body += "asc_sync(); for (int i = 0; i < 8; ++i) ub[i] = 1;"
    (finding,) = ascend_c(body, blocks=2, out=out)[1].findings
    assert (finding.kind, finding.core) == ("uninitialised", "AIV 0 of block 1")
    assert out[1].isnan().all()


@pytest.mark.parametrize(
    ("statement", "failure_class", "kind", "words"),
    [
        ("asc_copy_l12bt(ub, ub, 32);", "B", "not_modelled", "asc_copy_l12bt"),
        ("int new = 1;", "A", "build", "before 'new'"),
        ("simd_inst::vexp(vector_bf16{}, vector_bool{}, MODE_ZEROING);", "A", "build", "asc_exp does not take"),
    ],
)
def test_a_missing_call_is_told_from_a_mistake(ascend_c, statement, failure_class, kind, words):
    with pytest.raises(FailureError, match=words) as raised:
        ascend_c(statement, x=torch.zeros(1))
    failure = raised.value.failure
    assert (failure.failure_class, failure.kind, failure.place) == (failure_class, kind, "kernel/op_kernel/probe.asc:6")


def test_a_bracket_in_a_character_literal_is_no_bracket(ascend_c):
    out = torch.zeros(2, dtype=torch.int32)
    _, report = ascend_c("for (int i = 0; i < 200; ++i) { if (i < 2) { out[i] = i ? '(' : '}'; } }", out=out)
    assert (report.findings, out.tolist()) == ([], [ord("}"), ord("(")])
