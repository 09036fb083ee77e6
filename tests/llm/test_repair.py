"""Whole runs against a scripted model: repairs, each budget's end, and the stops."""

import pytest

from generator import workflow
from generator.contract import Budgets
from tests.llm.scripted import KEY, Fail, Say, Scripted
from tests.llm.work import DEGRADED, DESIGN, RIGHT, SCALAR, WRONG_NUMBERS, reply

PROVIDERS = ["openai", "anthropic"]


def story(folder):
    return [(each.stage, each.failure and each.failure.kind) for each in workflow.feedbacks(folder)]


def requests(server):
    """The part of each prompt that changes from turn to turn."""
    return [request.texts[-1] for request in server.requests]


def holds_key(folder):
    return [path for path in folder.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()]


def test_a_then_d_then_pass(run, folder):
    """test_resume.py does the same over Anthropic's protocol, through a worker."""
    with Scripted(DESIGN, DEGRADED, WRONG_NUMBERS, f"My key is {KEY}. {RIGHT}") as server:
        result = run(server, "openai")

    assert (result.status, result.best_attempt, result.executed_on) == ("passed", 3, "emulator")
    assert story(folder) == [("first", "degradation"), ("code", "precision"), ("quick", None)]
    assert result.budgets == Budgets(code=4, quick=6)
    assert (result.tokens.calls, result.tokens.tokens, result.tokens.estimated) == (4, 480, False)
    assert {gate.name: gate.status for gate in result.gates}["reading"] == "passed"
    assert (folder / "task/design/PERF_DESIGN.md").read_text() == DESIGN.strip() + "\n"
    assert "out, 3.0)" in (folder / "task/model_new_tilelang.py").read_text()
    assert not holds_key(folder)

    design, first, code, quick = requests(server)
    assert "# Now: the design" in design and "# Now: the candidate" in first
    assert "repair the code" in code and "torch.relu" in code and "about/degradation" in code
    assert "from the quick diagnosis" in quick and "PyTorch helps a little. -> A degradation" in quick
    diagnosis = workflow.feedback(folder, 2).diagnosis
    assert diagnosis.spread.text in quick and "Reproduce" not in quick
    assert len({tuple(request.texts[:-1]) for request in server.requests}) == 1
    assert str(folder) not in server.requests[-1].prompt

    assert (folder / "task/attempts/2/reply.txt").read_text().strip() == WRONG_NUMBERS.strip()
    assert code in (folder / "task/attempts/2/prompt.txt").read_text()
    assert design in (folder / "task/attempts/design-1/prompt.txt").read_text()
    assert "prompt.txt" not in workflow.candidate_files(folder, 2)


@pytest.mark.parametrize("provider", PROVIDERS)
def test_no_code_is_asked_for_until_a_design_passes(run, provider):
    designs = [DESIGN.replace("## Tails", "## Heads"), Say(DESIGN, stop="length"), *["TODO"] * 4, RIGHT]
    with Scripted(*designs) as server:
        result = run(server, provider)

    assert (result.status, result.stop, result.failure.kind, result.attempts) == ("failed", "budget", "gate", 0)
    assert result.budgets == Budgets(design=0)
    assert ["# Now: the design" in request for request in requests(server)] == [True] * 6
    assert "Tails" in requests(server)[1].partition("Your last design failed")[2].partition("It was")[0]
    assert "could not be used" in requests(server)[2]


@pytest.mark.parametrize("provider", PROVIDERS)
def test_unusable_replies_spend_the_code_budget_and_are_never_run(run, folder, provider):
    unusable = [
        "A kernel is a small program.",
        Say(RIGHT, stop="length"),
        RIGHT.removesuffix("```\n"),
        Say("<think>" + RIGHT + "</think>"),
        RIGHT.replace("python model_new", "python ../model_new"),
        Say(RIGHT, stop="content_filter"),
    ]
    with Scripted(DESIGN, *unusable, RIGHT) as server:
        result = run(server, provider)

    assert (result.status, result.stop, result.budgets) == ("failed", "budget", Budgets(code=0))
    assert story(folder) == [("first", "bad_reply")] + [("code", "bad_reply")] * 5
    assert "no code block" in requests(server)[2]
    assert not list(folder.rglob("model_new_tilelang.py"))
    assert not [job for job in workflow.read_state(folder).job_times if job.endswith(":record")]


def test_precision_repairs_get_the_quick_and_then_the_deep_diagnosis(run, folder):
    with Scripted(DESIGN, *[WRONG_NUMBERS] * 13, RIGHT) as server:
        result = run(server, "anthropic")

    assert (result.status, result.stop, result.failure.failure_class) == ("failed", "budget", "D")
    assert result.budgets == Budgets(quick=0, deep=0)
    stages = ["quick"] * 7 + ["deep"] * 5
    assert story(folder) == [(stage, "precision") for stage in ["first", *stages]]
    for stage, request, before in zip(stages, requests(server)[2:], workflow.feedbacks(folder)[:-1], strict=True):
        assert before.diagnosis.stage == stage and f"from the {stage} diagnosis" in request
        assert all(line in request for line in before.diagnosis.lines() if not line.startswith("Reproduce"))


def test_the_review_budget_ends(run, folder):
    with Scripted(DESIGN, *[SCALAR] * 4, RIGHT) as server:
        result = run(server)

    assert (result.stop, result.budgets) == ("budget", Budgets(review=0))
    assert story(folder) == [("first", "gate")] + [("review", "gate")] * 3
    [review] = workflow.feedback(folder, 1).gates
    assert "pass the gates" in requests(server)[2] and review.problems[0] in requests(server)[2]
    assert (result.status, result.cases.passed) == ("failed", 1)


@pytest.mark.parametrize("provider", PROVIDERS)
def test_the_tokens_end(run, folder, provider):
    with Scripted(DESIGN, Say(DEGRADED, usage=(60_000, 39_000)), RIGHT) as server:
        result = run(server, provider, run_tokens=100_000)

    assert (result.status, result.stop, result.failure.kind) == ("failed", "tokens", "degradation")
    assert (len(server.requests), result.tokens.calls, result.tokens.tokens) == (2, 2, 99_120)


def test_a_limit_too_low_for_one_call_is_named(run):
    with Scripted(DESIGN) as server:
        result = run(server, run_tokens=500)

    assert (result.status, result.stop, server.requests) == ("errored", "tokens", [])
    assert "OPWRIGHT_LLM_RUN_TOKENS" in result.failure.message


@pytest.mark.parametrize("provider", PROVIDERS)
def test_class_b_stops_at_once_and_a_resumed_run_has_lost_no_budget(run, folder, provider):
    with Scripted(DESIGN, DEGRADED, Fail(401, f"{KEY} is not valid"), Fail(401)) as server:
        result = run(server, provider)
        assert (result.status, result.failure.failure_class, result.failure.kind) == ("errored", "B", "endpoint")
        assert (len(server.requests), result.attempts, result.budgets) == (3, 1, Budgets())
        assert not holds_key(folder)

        workflow.rewind(folder)
        run(server, provider)
    assert server.requests[3].prompt == server.requests[2].prompt


@pytest.mark.parametrize("provider", PROVIDERS)
def test_the_same_error_three_times_is_class_c(run, provider):
    degraded = [reply(before=f"x = torch.relu(x)  # try {number}") for number in range(3)]
    with Scripted(DESIGN, *degraded, RIGHT) as server:
        result = run(server, provider)

    assert (result.status, result.stop, result.failure.failure_class) == ("failed", "repeated", "C")
    assert (result.attempts, result.budgets) == (3, Budgets(code=3))


def test_a_prompt_that_the_endpoint_finds_too_long_is_shortened_at_no_cost(run, folder):
    too_long = Fail(400, "This model's maximum context length is 8192 tokens", {"code": "context_length_exceeded"})
    with Scripted(too_long, DESIGN, Fail(401)) as server:
        result = run(server)

    whole, shorter, _ = (request.prompt for request in server.requests)
    assert "build_double" in whole and "build_double" not in shorter and "Flatten the tensor first." in shorter
    assert (result.budgets, len(workflow.read_state(folder).designs)) == (Budgets(), 1)
    assert "Left out, to fit the model's context: the similar task double" in (folder / "logs/3.log").read_text()
