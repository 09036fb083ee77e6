"""A pass says so when it rests on the task's own sizes alone."""

import pytest

from generator import workflow
from generator.contract import CaseCounts, Feedback


@pytest.mark.parametrize(
    ("status", "facts", "said"),
    [
        ("passed", {}, True),
        ("passed", {"unseen_sizes": CaseCounts(total=6, passed=6)}, False),
        ("passed", {"refused_sizes": 1}, False),
        ("passed", {"only_case": "2"}, False),
        ("running", {}, False),
    ],
)
def test_a_pass_without_unseen_sizes_says_so(status, facts, said):
    feedback = Feedback(1, status, executed_on="emulator", cases=CaseCounts(total=2, passed=2), **facts)
    assert ("No unseen size" in workflow.feedback_text(feedback)) == said
