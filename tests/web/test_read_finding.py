import re

import pytest
from django.utils.html import strip_tags
from msgspec.structs import replace

from generator.contract import CaseVerdict, Failure, KernelFinding, Side
from webapp.runs import briefs

KERNEL = "kernel/op_kernel/double_f32.asc"
COPY, LOAD = Side("AIV 1 of block 3", "MTE2", "write", 1, "<img>"), Side("AIV 1 of block 3", "V", "read", 4, "x" * 999)
RACE = KernelFinding((COPY, LOAD), "read_after_write", "x_ub", "UB", "Wait for <MTE2>.")


@pytest.fixture
def failed(make_run):
    def make(finding=RACE, place=f"{KERNEL}:4", **more):
        failure = Failure("A", "race", "The message.", "1", place, finding, **more)
        verdicts = [CaseVerdict("1", "x: float32[7]", "failed", failure=failure)]
        return make_run(status="failed", verdicts=verdicts, failure=failure)

    return make


def verdict(client, run, language="en"):
    html = client.get(run.get_absolute_url(), headers={"Accept-Language": language}).text
    return html[html.index('id="verdict"') : html.index('id="phases"')]


def test_a_race_shows_both_accesses_with_their_lines_and_the_fix(signed_in, failed):
    html = verdict(signed_in, failed(at_full_size=True))
    words = " ".join(strip_tags(html).split())
    for said in ("Read after write", "The buffer is x_ub. UB", "MTE2 writes AIV 1 of block 3", "V reads", "full size"):
        assert said in words
    assert "Likely fix Wait for &lt;MTE2&gt;." in words
    marked = [strip_tags(line) for line in re.findall(r'<li aria-current="true">(.*?)</li>', html)]
    assert marked == ["1// one", "4void double_f32() {}"]
    assert set(re.findall(r'double_f32.asc#(right-\d)"', html)) == {"right-1", "right-4"}


@pytest.mark.parametrize(
    ("second", "fix"),
    [
        (LOAD, "在 MTE2 上设置标志，并在 V 上等待"),
        (COPY, "插入屏障"),
        (replace(LOAD, core="AIC of block 0"), "核间同步"),
    ],
)
def test_a_race_is_worded_in_chinese(signed_in, failed, second, fix):
    html = verdict(signed_in, failed(replace(RACE, sides=(COPY, second))), "zh-CN")
    assert "写后读" in html and "块 3 的 AIV 1" in html and fix in html


def test_a_finding_whose_file_is_not_there_quotes_its_statements(signed_in, failed):
    html = verdict(signed_in, failed(place=None))
    assert "&lt;img&gt;" in html and "<img>" not in html


def test_an_agent_gets_the_finding_briefly(failed):
    finding = briefs.cases(failed(), 0).results[0]["failure"].finding
    assert finding == replace(RACE, sides=(COPY, replace(LOAD, code="x" * briefs.MAX_CODE + "…")))
