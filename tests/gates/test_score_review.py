"""The review's arithmetic and its honesty, on verdicts made up for the purpose."""

from dataclasses import replace as changed

import pytest
from msgspec.structs import replace

from generator import gates
from generator.contract import CaseTiming, CaseVerdict, Failure, Profile, VendorBuild
from generator.emulator.kernel import Allocation, Kernel, Placement
from tests.gates.designs import KERNEL, design_for

PROFILE = Profile("complex", "elementwise", ["Elementwise"], ["mul"], ["float32"])
BUFFERS = (Allocation("UB", ("x_ub",), 1024, (Placement("x_ub", 0, 1024, versions=2),)),)
SCALE = Kernel("scale", "__simd_vf__ void f() {}\nasc_copy_gm2ub_align();", (), BUFFERS)
CASE = CaseVerdict("1", "x: float32[4096, 1001]", "passed", timing=CaseTiming(110.0, 100.0, "HBM", 1, 0))
UNSEEN = [CaseVerdict(f"1.{n}", f"x: float32[{n}, {n}]", "passed") for n in (0, 1, 211)]
FILES = {"kernel.py": f'"""Doubles a tensor, tile by tile."""\n{KERNEL}', "design/PERF_DESIGN.md": design_for(PROFILE)}
WORK = gates.Work(
    FILES, PROFILE, "emulator", [SCALE], 1, [CASE], UNSEEN, None, {}, ["kernel/README.md", "kernel/build.sh"]
)


def named(review, outcome):
    return {point.name for point in review.points if point.outcome == outcome}


def test_the_weights_are_upstreams_and_an_unchecked_point_earns_nothing():
    review, worth = gates.score(WORK), {}
    for point in review.points:
        worth[point.dimension] = worth.get(point.dimension, 0) + point.worth
        assert point.evidence and (point.basis is None) == (point.outcome == "not_checked")
    assert list(worth.values()) == [10, 15, 15, 20, 15, 10, 15]
    assert named(review, "not_checked") == {"vendor_build", "cores", "float16", "bfloat16"}
    assert (review.grade, review.earned, review.lost, review.not_checked) == ("pass", 87, 0, 13)
    assert not {"device", "vendor"} & {point.basis for point in review.points}


def test_a_device_earns_nothing_for_what_only_the_emulator_finds():
    measured = replace(CASE, timing=replace(CASE.timing, method="device"))
    review = gates.score(
        changed(WORK, executor="npu", verdicts=[measured], vendor_build=VendorBuild("built", "bisheng"))
    )
    assert named(review, "not_checked") >= {"ordered", "written_first", "flags_paired", "limits"}
    assert not {"emulator", "estimate"} & {point.basis for point in review.points}
    assert (review.grade, review.earned) == ("pass_with_notes", 77)


@pytest.mark.parametrize(
    ("change", "lost", "obliges"),
    [
        ({"kernels": [replace(SCALE, source="asc_copy_gm2ub_align();")]}, {"vectorised"}, True),
        ({"verdicts": [replace(CASE, timing=replace(CASE.timing, bottleneck="Scalar"))]}, {"vectorised"}, True),
        ({"unseen": [*UNSEEN[:2], replace(UNSEEN[2], status="refused")]}, {"any_size"}, True),
        ({"verdicts": [replace(CASE, timing=replace(CASE.timing, time_us=130.0))]}, {"roofline"}, False),
        ({"kernels": [replace(SCALE, name="main", allocations=())]}, {"names", "double_buffering"}, False),
        ({"files": {"kernel.py": KERNEL}}, {"introduction", "formula", "api_mapping", "known_limits"}, False),
    ],
)
def test_only_a_required_point_obliges_a_repair_of_a_good_score(change, lost, obliges):
    review = gates.score(changed(WORK, **change))
    gate = gates.check_review(review, passed=True)
    assert named(review, "lost") == lost
    assert (gate.status, len(gate.problems)) == (("failed", 1) if obliges else ("passed", 0))


def test_a_low_score_obliges_repairs_only_if_they_could_mend_it():
    poor = changed(WORK, files={"kernel.py": KERNEL}, kernels=[replace(SCALE, name="main", allocations=())])
    gate = gates.check_review(gates.score(poor), passed=True)
    assert (gate.status, len(gate.problems)) == ("failed", 6)
    assert len(gates.check_review(gates.score(poor), passed=True, owes_design=False).problems) == 2
    unknown = gates.score(changed(WORK, executor="npu", unseen=[]))
    assert (unknown.grade, unknown.lost) == ("fail", 0)
    assert gates.check_review(unknown, passed=True).status == "not_checked"


def test_a_failed_case_fails_the_review_whatever_the_score():
    wrong = CaseVerdict("2", "x: bfloat16[8, 8]", "failed", failure=Failure("D", "precision", "Off by 3.", "2"))
    review = gates.score(changed(WORK, verdicts=[CASE, wrong], case_count=2))
    assert named(review, "lost") == {"every_case", "compared", "tolerance", "bfloat16"}
    assert "float16" in named(review, "not_checked")
    assert review.grade == "fail" and review.earned >= 70


def test_a_candidate_that_never_ran_earns_only_for_its_documents():
    refused = Failure("A", "degradation", "PyTorch still computes.")
    review = gates.score(changed(WORK, kernels=[], verdicts=[], unseen=[], failure=refused))
    assert {point.dimension for point in review.points if point.outcome == "earned"} == {"documents"}
    assert named(review, "lost") == {"kernels_compute"}
