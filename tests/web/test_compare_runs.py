import random

import pytest
from msgspec.structs import replace

from generator.contract import Failure
from tests.web.conftest import PASSED, TASK_FILES
from webapp.runs.comparing import changes

KERNEL = "kernel/op_kernel/double_f32.asc"


def case(name, inputs, time_us, method="model", **more):
    return replace(
        PASSED, name=name, inputs=inputs, timing=replace(PASSED.timing, time_us=time_us, method=method), **more
    )


def compared(api, left, right, path=""):
    return api.get(f"/api/v1/runs/{left.pk}/compare/{right.pk}/" + (path and f"files/{path}")).json()


def test_cases_are_matched_by_their_inputs_and_divided_only_at_the_same_size(api, signed_in, make_run):
    wrong = {"status": "failed", "failure": Failure("D", "precision", "Too far.")}
    left = make_run(verdicts=[case("1", "a", 10), case("2", "b", 10), case("3", "c", 10), case("4", "d", 10)])
    right = make_run(
        verdicts=[
            case("1", "e", 1),
            case("2", "a", 5),
            case("3", "b", 1, reduced_to="less"),
            case("4", "c", 1, **wrong),
        ]
    )
    found = compared(api, left, right)
    assert {pair["inputs"]: (pair["ratio"], pair["not_comparable"]) for pair in found["cases"]} == {
        "a": (0.5, None), "b": (None, "sizes"), "c": (None, None), "d": (None, None), "e": (None, None),
    }  # fmt: skip
    assert (found["ratio"], found["compared"]) == (0.5, 1)
    page = signed_in.get(f"/runs/{left.pk}/compare/{right.pk}/").text
    assert "estimated" in page.partition(f"#{right.pk} takes 0.50× the time")[2].partition("</header>")[0]


def test_an_estimate_is_never_divided_by_a_measurement(api, signed_in, make_run):
    left, right = make_run(), make_run(verdicts=[case("1", PASSED.inputs, 25, "device")])
    found = compared(api, left, right)
    assert (found["ratio"], found["cases"][0]["ratio"], found["cases"][0]["not_comparable"]) == (None, None, "methods")
    page = signed_in.get(f"/runs/{left.pk}/compare/{right.pk}/").text
    assert "so they have no ratio" in page and "Estimated time" in page and "Measured time" in page


def test_a_kernel_that_is_named_after_its_run_is_paired_all_the_same(api, make_run):
    renamed = {name.replace("double", "triple"): text for name, text in TASK_FILES.items() if name != "docs/PLAN.md"}
    renamed |= {"kernel/op_kernel/triple_f32.asc": "// <one>\n", "kernel/build.sh": "\ufeff#!/bin/sh\r\n"}
    left, right = make_run(), make_run(files=renamed)
    differing = [file for file in compared(api, left, right)["files"] if file["status"] != "same"]
    assert differing == [
        {"group": "ascendc", "path": "kernel/op_kernel/triple_f32.asc", "status": "changed", "left_path": KERNEL},
        {"group": "documents", "path": "docs/PLAN.md", "status": "removed", "left_path": "docs/PLAN.md"},
    ]
    assert compared(api, left, right, differing[0]["path"])["diff"].endswith("-4 void double_f32() {}\n+1 // <one>\n")
    assert "Neither run" in compared(api, left, right, "../state/run.json")["detail"]


@pytest.mark.parametrize(
    ("text", "problem"),
    [("x" * (2**20 + 1), "too_large"), ("\0", "binary"), ("".join(f"{n}\n" for n in range(50_000)), "cut")],
    ids=["large", "binary", "long"],
)
def test_a_diff_has_limits_and_the_page_computes_none(api, signed_in, make_run, monkeypatch, text, problem):
    left, right = make_run(), make_run(files=TASK_FILES | {KERNEL: text})
    found = compared(api, left, right, KERNEL)
    assert found["problem"] == problem and found["diff"].count("\n") <= changes.MAX_SHOWN_LINES
    monkeypatch.delattr(changes, "diff")
    assert f"files/{KERNEL}" in signed_in.get(f"/runs/{left.pk}/compare/{right.pk}/").text


def test_applying_a_diff_gives_the_other_file(make_run):
    left, right, draw = make_run(), make_run(), random.Random(4)
    for _ in range(200):
        before = [draw.choice(["a", "b", "", f"line {n}"]) for n in range(draw.choice([0, 2, 40, 4000]))]
        after, place = before.copy(), draw.randint(0, len(before))
        after[place : place + draw.randint(0, 3)] = draw.choices(["a", "new", ""], k=draw.randint(0, 3))
        for run, lines in ((left, before), (right, after)):
            (run.folder / "task" / KERNEL).write_text("".join(f"{line}\n" for line in lines))
        diff = changes.diff(changes.pair_named(left, right, KERNEL))
        lines = [line for hunk in diff.hunks for line in hunk]
        removed = {line.number for line in lines if line.kind == "removed"}
        rebuilt = [text for number, text in enumerate(before, 1) if number not in removed]
        for line in lines:
            if line.kind == "added":
                rebuilt.insert(line.number - 1, "".join(text for text, _ in line.pieces))
        assert (rebuilt, diff.problem) == (after, None)


@pytest.mark.parametrize(("query", "address"), [("run=9&run=4", "/runs/4/compare/9/"), ("run=4&run=x", "/runs/")])
def test_the_list_picks_exactly_two_with_the_earlier_on_the_left(signed_in, query, address):
    assert signed_in.get(f"/runs/compare/?{query}").headers["Location"] == address
