"""The gates on required reading and on in-place ordering."""

import pytest
from msgspec.structs import replace

from generator import gates
from generator.contract import CaseVerdict, Failure, KernelFinding, Profile
from tests.gates.designs import design_for, sections_for, written_out

MOMENTUM = Profile(
    "complex", "elementwise", ["Elementwise", "Stateful"], ["add"], ["float32"], ["param", "state.speed"]
)
DESIGN = gates.DESIGN_FILES["complex"]
PASSED = CaseVerdict("1", "param: float32[8]", "passed")


def with_order(text):
    return {DESIGN: written_out(sections_for(MOMENTUM) | {"In-place order": text})}


def with_kernel(*lines):
    body = "".join(f"            {line}\n" for line in lines)
    source = f"def update(param, other, space):\n    with T.Kernel(64):\n        for i in T.serial(n):\n{body}"
    return {DESIGN: design_for(MOMENTUM), "kernel.py": source}


@pytest.mark.parametrize(
    ("required", "handed", "status", "problems"),
    [
        (["a", "b"], ["b", "a", "c"], "passed", []),
        (["a", "b"], ["a"], "failed", ["Read the card b before sending code."]),
        (["a"], [], "failed", ["Read the card a before sending code."]),
        (["a"], None, "not_checked", []),
        ([], None, "not_applicable", []),
    ],
)
def test_reading_is_what_was_handed_over(required, handed, status, problems):
    gate = gates.check_reading(required, handed)
    assert (gate.status, gate.problems) == (status, problems)


def test_the_trace_decides_whether_it_applies_whatever_the_paradigms():
    assert gates.check_in_place({}, replace(MOMENTUM, written=[])).status == "not_applicable"
    assert gates.check_in_place({}, replace(MOMENTUM, paradigms=["Elementwise"])).status == "failed"
    assert gates.check_in_place({DESIGN: design_for(MOMENTUM)}, MOMENTUM).status == "passed"
    assert any("`state.speed`" in each for each in gates.design_requirements(MOMENTUM))


@pytest.mark.parametrize(
    ("text", "lacks"),
    [
        ("A core stores its own tiles of param after loading them, from separate buffers.", "name `state.speed`"),
        ("A core loads and stores its own tiles of param and speed, in separate buffers.", "only after"),
        ("A core stores its own tiles of param and speed after it has loaded them.", "separate UB"),
        ("The tiles of param and speed are stored after their loads, from separate buffers.", "which core"),
    ],
)
def test_the_design_names_each_tensor_and_each_rule(text, lacks):
    (problem,) = gates.check_in_place(with_order(text), MOMENTUM).problems
    assert lacks in problem


@pytest.mark.parametrize(
    ("lines", "problem"),
    [
        (["T.copy(new, param[i])", "T.copy(param[i], old)"], "kernel.py:5: `param` is loaded after it was overwritten"),
        (["T.copy(other[i], a)", "T.copy(b, other[i])", "T.copy(other[i], c)"], "kernel.py:6: `other` is loaded after"),
        (["T.copy(param[i], tile)", "T.copy(tile[:n], param[i])"], "kernel.py:5: `param` enters and leaves by one UB"),
        (["("], "kernel.py could not be parsed"),
    ],
)
def test_code_that_contradicts_the_design_fails(lines, problem):
    (found,) = gates.check_in_place(with_kernel(*lines), MOMENTUM).problems
    assert found.startswith(problem)


@pytest.mark.parametrize(
    "lines",
    [
        ["T.copy(param[i], old)", "T.copy(new, param[i])", "T.copy(param[i + 1], old)"],
        ["T.copy(tile, space[i])", "T.copy(space[i], tile)"],
        ["if full: T.copy(param[i], old); T.copy(new, param[i])", "else: T.copy(param[i], old); T.copy(new, param[i])"],
    ],
    ids=["prefetch", "workspace", "branches"],
)
def test_code_in_order_passes(lines):
    assert gates.check_in_place(with_kernel(*lines), MOMENTUM).status == "passed"


def test_the_judges_findings_count_and_an_outside_author_owes_no_design():
    race = Failure("A", "race", "two cores write param", "1", finding=KernelFinding(buffer="param", memory="GM"))
    raced = replace(PASSED, status="failed", failure=race)
    (problem,) = gates.check_in_place({DESIGN: design_for(MOMENTUM)}, MOMENTUM, [raced]).problems
    assert race.message in problem
    assert gates.check_in_place({}, MOMENTUM, [], required=False).status == "not_checked"


def test_a_change_to_another_tensor_fails_and_a_judged_update_passes():
    change = Failure("A", "input_changed", "changed", "1", "gradient at element 0")
    gate = gates.check_in_place({}, MOMENTUM, [replace(PASSED, status="failed", failure=change)], required=False)
    assert gate.status == "failed"
    assert gates.check_in_place({}, MOMENTUM, [PASSED], required=False).status == "passed"
