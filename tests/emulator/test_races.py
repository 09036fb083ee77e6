"""Races and flag faults. One kernel, built once, carries out whatever steps a test hands it."""

import itertools
import random

import pytest
import torch

from generator.emulator import emulate
from generator.emulator.findings import explanation
from generator.emulator.kernel import Allocation, Kernel, Parameter, Placement
from generator.emulator.walk import Unbacked, walk

S, V, M, MTE1, MTE2, MTE3, FIX, ALL = range(8)
AIC, AIV0, AIV1 = range(3)
# Each takes up to four numbers, a to d. Offsets and lengths are in bytes.
STATEMENTS = {
    "load": "asc_copy_gm2ub_align(ub + a, &x[0], 1, b, 0, 0, 0, {}, b, b)",
    "load_rows": "asc_copy_gm2ub_align(ub + a, &x[0], c, b, 0, 0, 0, {}, b, d)",
    "fetch": "asc_copy_gm2ub_align(ub + 2048, &out[a], 1, b, 0, 0, 0, {}, b, b)",
    "store": "asc_copy_ub2gm_align(&out[a], ub, 1, b, {}, b, b)",
    "store_rows": "asc_copy_ub2gm_align(&out[a], ub, c, b, {}, d, 0)",
    "atomic": "asc_set_atomic_add_int8()",
    "simd_read": "simd_read(ub + a)",
    "simd_write": "simd_write(ub + a, b)",
    "simd_sparse": "simd_sparse(ub + a)",
    "threads_write": "asc_vf_call<threads_write>(cce::dim3(32), ub + a, b)",
    "threads_out": "asc_vf_call<threads_write>(cce::dim3(32), out + a, b)",
    "threads_add": "asc_vf_call<threads_add>(cce::dim3(32), out + a)",
    "poke": "ub[a] = 1",
    "bump": "ub[a] += 1",
    "poke_out": "out[a] = 1",
    "poke_uncached": "asc_store_dev(&out[a], uint8_t(1))",
    "fill_l1": "asc_fill_l1((__cbuf__ float *)0, 0, {1, 16, 0})",
    "to_l1": "asc_copy_ub2l1((__cbuf__ half *)0, ub, 1, 16, 0, 0)",
    "to_l0a": "asc_copy_l12l0a((__ca__ half *)0, (__cbuf__ half *)0, 0, 0, 1, 1, 1, 1)",
    "to_l0b": "asc_copy_l12l0b((__cb__ half *)0, (__cbuf__ half *)0, 0, 0, 1, 1, 1, 1)",
    "mmad": "asc_mmad((__cc__ float *)0, (__ca__ half *)0, (__cb__ half *)0, 16, 16, 16, a, true, false, true)",
    "drain": "asc_copy_l0c2gm((float *)&out[b], (__cc__ float *)0, 16, 16, 16, 16, {}, asc_unit_flag_mode(a), {}, {}, "
    "false, true, false, false)",
    "notify": "asc_sync_notify(pipe_t(a), pipe_t(b), event_t(c))",
    "wait": "asc_sync_wait(pipe_t(a), pipe_t(b), event_t(c))",
    "barrier": "asc_sync_pipe(pipe_t(a))",
    "lock": "asc_lock(pipe_t(a), 0, ascMutexExecuteMode(b))",
    "unlock": "asc_unlock(pipe_t(a), 0, ascMutexExecuteMode(b))",
    **{
        f"{scope}_{action}": f"asc_sync_{scope}_{action}(pipe_t(a), b)"
        for scope in ("intra", "block", "subblock", "inter")
        for action in ("arrive", "wait")
    },
}
CASES = "\n".join(f"case {number}:\n{text};\nbreak;" for number, text in enumerate(STATEMENTS.values()))
SOURCE = f"""\
#include <tl_templates/ascend/common.h>
__simd_vf__ inline void simd_read(__ubuf__ uint8_t *from) {{ simd_inst::vlds_norm(from, 0); }}
__simd_vf__ inline void simd_write(__ubuf__ uint8_t *to, uint32_t bytes) {{
  simd_inst::vsts_norm(vector_u8{{}}, to, 0, simd_inst::update_mask_b8(bytes));
}}
__simd_vf__ inline void simd_sparse(__ubuf__ uint8_t *to) {{
  simd_inst::vsts_norm(vector_u8{{}}, to, 0, asc_create_mask_b8(PAT_M4));
}}
__simt_vf__ inline void threads_write(uint8_t *to, int step) {{ to[threadIdx.x * step] = 1; }}
__simt_vf__ inline void threads_add(uint8_t *to) {{ asc_atomic_add((int32_t *)to, 1); }}
extern "C" __global__ __mix__(1, 2) void steps_kernel(__gm__ int64_t *steps, __gm__ uint8_t *x, __gm__ uint8_t *out) {{
  __ubuf__ uint8_t *ub = (__ubuf__ uint8_t *)0;
  int unit = ASC_IS_AIC ? 0 : 1 + asc_get_sub_block_id();
  if (unit) asc_copy_gm2ub_align(ub, &x[0], 1, 4096, 0, 0, 0, {{}}, 4096, 4096), asc_sync();
  for (__gm__ int64_t *step = steps; step[0] >= 0; step += 7) {{
    int64_t a = step[3], b = step[4], c = step[5], d = step[6];
    if (step[0] == block_idx && step[1] == unit) switch (step[2]) {{
{CASES}
    }}
  }}
}}
extern "C" int call(__gm__ int64_t *steps, __gm__ uint8_t *x, __gm__ uint8_t *out, void *stream) {{
  steps_kernel<<<2, 4096, stream>>>(steps, x, out);
  return 0;
}}
"""
KERNEL = Kernel(
    "steps",
    SOURCE,
    (Parameter("steps", "int64", True), Parameter("x", "uint8", True), Parameter("out", "uint8", True, True)),
    (Allocation("UB", ("tile",), 4096, (Placement("tile", 0, 4096, versions=2),)),),
)


def on(unit, *steps, block=0):
    """Steps are written "name a b", and a flag and its wait as "flag FROM TO"."""
    rows = []
    for step in steps:
        name, *words = step.split()
        numbers = [int(word) if word.isdigit() else globals()[word] for word in words] + [0] * (4 - len(words))
        for each in ("notify", "wait") if name == "flag" else (name,):
            rows.append([block, unit, list(STATEMENTS).index(each), *numbers])
    return rows


def vector(*steps, block=0):
    return on(AIV0, *steps, block=block)


def cube(*steps):
    return on(AIC, "fill_l1", "barrier ALL", "to_l0a", "to_l0b", "barrier ALL", *steps)


def meeting(first, second, arrive=MTE3):
    """Block 0's steps, a meeting of all Vector cores, and block 1's steps."""
    meet = (f"inter_arrive {arrive} 0", "inter_wait MTE2 0")
    return vector(*first, *meet) + vector(*meet, *second, block=1) + on(AIV1, *meet) + on(AIV1, *meet, block=1)


def table(rows):
    return torch.tensor([*rows, [-1] * 7])


def run(rows, x=None, out=None):
    x, out = (torch.zeros(4096, dtype=torch.uint8) if given is None else given for given in (x, out))
    return emulate.run(KERNEL, [table(rows), x, out]).findings


RAW, WAR, WAW = "read_after_write", "write_after_read", "write_after_write"
LOCKED_LOAD = ("lock MTE2", "load 0 256", "unlock MTE2")
# The steps, then the hazard, the memory and the two pipes.
RACES = {
    "no flag after a load": (vector("load 0 256", "simd_read 0"), RAW, "UB", "MTE2 V"),
    "no flag before the next load": (vector("simd_read 0", "load 0 256"), WAR, "UB", "V MTE2"),
    "a missing flag, rather than a missing barrier": (
        vector("load 0 256", "flag MTE2 V", "simd_read 0", "load 0 256"), WAR, "UB", "V MTE2",
    ),
    "two pipes write": (vector("load 0 256", "simd_write 0 256"), WAW, "UB", "MTE2 V"),
    "a flag the wrong way": (vector("load 0 256", "flag V MTE2", "simd_read 0"), RAW, "UB", "MTE2 V"),
    "a flag too early": (vector("notify MTE2 V", "load 0 256", "wait MTE2 V", "simd_read 0"), RAW, "UB", "MTE2 V"),
    "a barrier on one pipe": (vector("load 0 256", "barrier MTE2", "simd_read 0"), RAW, "UB", "MTE2 V"),
    "two loads overlap": (vector("load 0 256", "load 224 64"), WAW, "UB", "MTE2 MTE2"),
    "two stores overlap": (vector("store 0 33", "store 32 32"), WAW, "GM", "MTE3 MTE3"),
    "the last row of a copy": (vector("load_rows 0 32 4 64", "poke 223"), WAW, "UB", "MTE2 S"),
    "the padding of a copy": (vector("load 0 4", "poke 31"), WAW, "UB", "MTE2 S"),
    "the last active lane": (vector("simd_write 0 100", "poke 99"), WAW, "UB", "V S"),
    "a lane of a sparse mask": (vector("simd_sparse 0", "poke 8"), WAW, "UB", "V S"),
    "the end of a register": (vector("load 1984 32", "simd_read 1760"), RAW, "UB", "MTE2 V"),
    "the last thread": (vector("threads_write 0 3", "poke 93"), WAW, "UB", "V S"),
    "a scalar update under a copy": (vector("store 0 32", "bump 0"), WAR, "UB", "MTE3 S"),
    "a scalar store before a copy": (vector("poke 0", "store 0 32"), RAW, "UB", "S MTE3"),
    "reading back a store": (vector("store 0 32", "fetch 0 32"), RAW, "GM", "MTE3 MTE2"),
    "a lock that does not block": (vector(*LOCKED_LOAD, "lock V 1", "simd_read 0", "unlock V 1"), RAW, "UB", "MTE2 V"),
    "one pipe locks twice running": (vector(*LOCKED_LOAD, *LOCKED_LOAD), WAW, "UB", "MTE2 MTE2"),
    "L1 is refilled early": (cube("to_l0a", "fill_l1"), WAR, "L1", "MTE1 MTE2"),
    "L0A is not ready": (cube("to_l0a", "mmad"), RAW, "L0A", "MTE1 M"),
    "L0B is still in use": (cube("mmad", "to_l0b"), WAR, "L0B", "M MTE1"),
    "L0C is not ready": (cube("mmad", "drain"), RAW, "L0C", "M FIX"),
    "a unit flag on one side": (cube("mmad 3", "drain 0"), RAW, "L0C", "M FIX"),
    "a unit flag never handed over": (cube("mmad 2", "drain 3"), RAW, "L0C", "M FIX"),
    "a unit flag does not cover the copy's output": (
        cube("mmad 3", "drain 3", "mmad 3", "drain 3"), WAW, "GM", "FIX FIX",
    ),
    "the other Vector core's flag": (
        on(AIC, "intra_wait MTE1 16", "to_l0a") + vector("to_l1") + on(AIV1, "intra_arrive MTE3 0"),
        RAW, "L1", "MTE3 MTE1",
    ),
    "a wait on the wrong pipe": (
        on(AIC, "intra_wait M 0", "to_l0a") + vector("to_l1", "intra_arrive MTE3 0"), RAW, "L1", "MTE3 MTE1",
    ),
    "both Vector cores write": (vector("store 0 32") + on(AIV1, "store 31 1"), WAW, "GM", "MTE3 MTE3"),
    "two blocks write": (vector("store 0 33") + vector("store 32 32", block=1), WAW, "GM", "MTE3 MTE3"),
    "two blocks' columns overlap": (
        vector("store_rows 0 8 9 16") + vector("store_rows 7 8 9 16", block=1), WAW, "GM", "MTE3 MTE3",
    ),
    "two blocks' threads": (vector("threads_out 0 2") + vector("threads_out 62 2", block=1), WAW, "GM", "V V"),
    "a block reads what a later one writes": (
        vector("fetch 0 32") + vector("store 0 32", block=1), RAW, "GM", "MTE3 MTE2",
    ),
    "only one block is atomic": (vector("threads_add") + vector("store 0 4", block=1), WAW, "GM", "V MTE3"),
    "a meeting on the wrong pipe": (meeting(["store 0 32"], ["fetch 0 32"], arrive=V), RAW, "GM", "MTE3 MTE2"),
    "a meeting that another pipe waits for": (meeting(["store 0 32"], ["store 0 32"]), WAW, "GM", "MTE3 MTE3"),
    "scalar stores to one line": (vector("poke_out 0") + vector("poke_out 63", block=1), "false_sharing", "GM", "S S"),
    "the same in one block": (vector("poke_out 0") + on(AIV1, "poke_out 63"), "false_sharing", "GM", "S S"),
    "scalar stores to one byte": (vector("poke_out 9") + vector("poke_out 9", block=1), WAW, "GM", "S S"),
}  # fmt: skip
ORDERED = {
    "a flag": vector("load 0 256", "flag MTE2 V", "simd_read 0"),
    "a chain of flags": vector("load 0 256", "flag MTE2 V", "flag V MTE3", "store 0 256"),
    "the scalar pipe waits, then issues": vector("load 0 256", "flag MTE2 S", "simd_read 0", "store 0 256"),
    "a barrier on all pipes": vector("poke 0", "load 32 256", "barrier ALL", "store 0 256"),
    "a barrier between two loads": vector("load 0 256", "barrier MTE2", "load 0 256"),
    "a round trip between two loads": vector("load 0 256", "flag MTE2 V", "flag V MTE2", "load 0 256"),
    "two functions": vector("simd_write 0 256", "simd_read 0", "threads_write 0 1"),
    "two fills with zeros": cube("fill_l1", "fill_l1"),
    "two readers": vector("simd_read 0", "store 0 256"),
    "between a copy's rows": vector("load_rows 0 32 4 64", "poke 32", "poke 191", "load_rows 96 32 1 64"),
    "past the mask": vector("simd_write 0 100", "poke 100"),
    "between a sparse mask's lanes": vector("simd_sparse 0", "poke 9"),
    "a load that runs into the next stage": vector("load 2048 32", "simd_read 2016"),
    "between the threads' bytes": vector("threads_write 0 3", "poke 92", "poke 94"),
    "a mutex": vector(*LOCKED_LOAD, "lock V", "simd_read 0", "unlock V", *LOCKED_LOAD),
    "unit flags": cube("mmad 2", "mmad 3", "drain 2", "drain 3 1024", "mmad 3", "drain 3 2048"),
    "one Vector core and the Cube": on(AIC, "intra_wait MTE1 16", "to_l0a") + on(AIV1, "to_l1", "intra_arrive MTE3 0"),
    "both Vector cores and the Cube": on(AIC, "block_wait MTE1 0", "to_l0a")
    + vector("block_arrive MTE3 0") + on(AIV1, "to_l1", "block_arrive MTE3 0"),
    "the two Vector cores": vector("subblock_arrive V 0", "subblock_wait MTE2 0", "fetch 0 32")
    + on(AIV1, "store 0 32", "subblock_arrive MTE3 0", "subblock_wait V 0"),
    "a meeting": meeting(["store 0 32"], ["fetch 0 32"]),
    "a meeting passed on to the Cube": meeting(["store 0 32"], ["intra_arrive MTE2 0"])
    + on(AIC, "intra_wait S 0", "poke_uncached 0", block=1),
    "blocks side by side": vector("store 0 33") + vector("store 33 31", block=1),
    "blocks' columns side by side": vector("store_rows 0 8 9 16") + vector("store_rows 8 8 9 16", block=1),
    "blocks' threads interleaved": vector("threads_out 0 2") + vector("threads_out 1 2", block=1),
    "atomics": vector("atomic", "store 0 32", "store 0 32") + vector("threads_add", block=1),
    "scalar stores to two lines": vector("poke_out 63") + vector("poke_out 64", block=1),
    "uncached stores to one line": vector("poke_uncached 0") + vector("poke_uncached 1", block=1),
}  # fmt: skip
FLAG_FAULTS = {
    "a flag left over": (vector("notify V MTE2 3"), "flag_left", "event 3 is signalled and never"),
    "two signals running": (vector("notify V S", "flag V S", "wait V S"), "flag_left", "signalled again"),
    "one Vector core does not wait": (
        on(AIC, "block_arrive FIX 2") + vector("block_wait V 2"), "flag_left", "cross-core flag 2",
    ),
    "an arrival with no wait": (vector("inter_arrive V 1"), "flag_left", "all-core flag 1"),
    "a mutex left locked": (vector("lock V"), "flag_left", "still locked"),
    "a mutex locked twice": (vector("lock V", "lock MTE2"), "deadlock", "locked again"),
    "one core misses a meeting": (meeting([], [])[:-2], "deadlock", "no core will signal"),
    "a race comes before the flag that explains it": (
        vector("load 0 256", "notify MTE2 V", "notify MTE2 V", "simd_read 0"), "race", "read-after-write",
    ),
}  # fmt: skip


@pytest.mark.parametrize(("steps", "hazard", "memory", "pipes"), RACES.values(), ids=RACES)
def test_a_race_is_found(steps, hazard, memory, pipes):
    (finding,) = run(steps)
    assert (finding.kind, finding.facts.hazard, finding.facts.memory) == ("race", hazard, memory)
    assert sorted(side.pipe for side in finding.facts.sides) == sorted(pipes.split())


@pytest.mark.parametrize("steps", ORDERED.values(), ids=ORDERED)
def test_ordered_or_disjoint_accesses_pass(steps):
    assert run(steps) == []


@pytest.mark.parametrize(("steps", "kind", "words"), FLAG_FAULTS.values(), ids=FLAG_FAULTS)
def test_a_flag_fault_is_found(steps, kind, words):
    (finding,) = run(steps)
    assert finding.kind == kind
    assert words in finding.message
    assert finding.facts.fix
    assert all(side.code.startswith(("asc_", "simd_read")) for side in finding.facts.sides)


def test_a_race_names_both_lines_the_buffer_and_the_flag_to_add():
    failure = run(on(AIV1, "load 32 64", "store 0 64", block=1))[0].failure(KERNEL)
    load, store = (SOURCE.split("\n").index(f"{STATEMENTS[name]};") + 1 for name in ("load", "store"))
    assert failure.place == f"kernel/op_kernel/steps.asc:{store}"
    assert failure.message == (
        f"read-after-write race on bytes 32 to 64 of UB (tile): nothing makes the read by pipe MTE3 of AIV 1 of block "
        f"1 (line {store}) wait for the write by pipe MTE2 of AIV 1 of block 1 (line {load})"
    )
    first, second, fix = explanation(failure)
    assert (first, second) == (f"line {load}: {STATEMENTS['load']};", f"line {store}: {STATEMENTS['store']};")
    assert f"asc_sync_notify(PIPE_MTE2, PIPE_MTE3, id) after line {load}" in fix
    assert 'T.ascend_set_flag("MTE2_MTE3", id)' in fix


def test_two_arguments_that_are_one_tensor_can_race():
    both = torch.zeros(4096, dtype=torch.uint8)
    (finding,) = run(vector("store 0 32"), x=both, out=both)
    assert (finding.kind, finding.buffer) == ("race", "out")


@pytest.mark.parametrize("cores", [[(AIV0, 0)], [(AIV0, 0), (AIV1, 0)], [(AIV0, 0), (AIV0, 1)]], ids=str)
def test_strided_stores_race_exactly_when_they_share_a_byte(cores):
    dice, raced = random.Random(0), set()
    for _ in range(40):
        # Tiles of one grid, which share nothing, and then one of any shape.
        tiles = [(column * 4 + band * 96, 4, 3, 32) for column, band in itertools.product(range(8), range(3))]
        shapes = [*dice.sample(tiles, 11), (dice.randrange(300), *(dice.randint(1, most) for most in (4, 3, 50)))]
        covered = [
            {at + row * pitch + i for row in range(rows) for i in range(size)} for at, size, rows, pitch in shapes
        ]
        steps = []
        for shape in shapes:
            unit, block = dice.choice(cores)
            steps += on(unit, "store_rows {} {} {} {}".format(*shape), block=block)
        shared = covered[-1] & set().union(*covered[:-1])
        findings = run(steps)
        assert bool(findings) == bool(shared), shapes
        assert not findings or int(findings[0].message.split()[4]) in shared
        raced.add(bool(shared))
    assert raced == {False, True}


FAR = """\
#include <tl_templates/ascend/common.h>
extern "C" __global__ __vector__ void far_kernel(__gm__ uint8_t *out, int64_t bytes) {
  asc_copy_ub2gm_align(&out[(5L << 30) + block_idx * 32], (__ubuf__ uint8_t *)0, 4000, bytes, {}, 64, 0);
}
extern "C" int call(__gm__ uint8_t *out, int64_t bytes, void *stream) {
  far_kernel<<<2, 64, stream>>>(out, bytes);
  return 0;
}
"""


def test_a_walk_finds_races_and_written_bytes_past_four_gigabytes():
    kernel = Kernel("far", FAR, (Parameter("out", "uint8", True, True), Parameter("bytes", "int64", False)))
    whole, overlapping = (walk(emulate._library(kernel), kernel, [Unbacked(6 << 30), size]).report for size in (32, 33))
    start = 5 << 30
    assert whole.grids[0].written == [("out", start, start + 4000 * 64)]
    assert f"race on bytes {start + 32} to {start + 33} of out" in overlapping.findings[0].message


def test_vector_cores_that_cannot_differ_may_write_the_same_place(ascend_c):
    body = """
    if ASC_IS_AIV asc_store_dev(&out[0], 1.0f);
    if (ASC_IS_AIV && how[0] == 1) asc_store_dev(&out[1], float(asc_get_sub_block_id()));
    if (ASC_IS_AIV && how[0] == 2) asc_store_dev(&out[1], asc_load_dev(&out[0]));
    """
    found = [
        ascend_c(body, geometry="__mix__(1, 2)", how=torch.tensor([how]), out=torch.zeros(2))[1].findings
        for how in range(3)
    ]
    assert [[finding.kind for finding in findings] for findings in found] == [[], ["race"], ["race"]]


@pytest.mark.parametrize(
    ("step", "kind", "buffer", "pipe"),
    [("simd_read 4", "misaligned", "tile", "V"), ("poke_out 4096", "out_of_bounds", "out", "S")],
)
def test_other_findings_name_their_buffer_pipe_and_fix_too(step, kind, buffer, pipe):
    failure = run(vector(step))[0].failure(KERNEL)
    (side,) = failure.finding.sides
    assert (failure.kind, failure.finding.buffer, side.pipe) == (kind, buffer, pipe)
    assert ("vlds_norm" if pipe == "V" else "out[a] = 1") in side.code
    assert failure.message.endswith(f"(on pipe {pipe} of AIV 0 of block 0)")
    assert "TileLang" in failure.finding.fix
