import pytest
from django.test import Client

from webapp.accounts.users import get_or_create_user
from webapp.archive.models import ArchivedTask
from webapp.reviews.models import Comment, Decision


def decide(api, run, outcome, **more):
    return api.post(f"/api/v1/runs/{run.pk}/review/", {"outcome": outcome, **more}, "application/json")


def comment(api, run, text="Why?", **more):
    return api.post(f"/api/v1/runs/{run.pk}/comments/", {"text": text, **more}, "application/json")


@pytest.fixture
def colleague(home):
    client = Client()
    client.force_login(get_or_create_user("colleague"))
    return client


def test_accepting_archives_a_run_once(api, signed_in, make_run):
    run = make_run()
    assert api.get(f"/api/v1/runs/{run.pk}/review/").json()["state"] == "waiting"
    review = decide(api, run, "accepted").json()
    task = ArchivedTask.objects.get(run=run)
    assert (review["state"], review["revision"], review["archived_task"]) == ("accepted", 1, task.pk)
    assert decide(api, run, "accepted").json() == review
    assert task.get_absolute_url() in signed_in.get(run.get_absolute_url()).text


@pytest.mark.parametrize("status", ["queued", "running", "failed", "errored", "cancelled"])
def test_only_a_passed_run_is_accepted_and_only_a_verdict_rejected(api, signed_in, make_run, status):
    run = make_run(status=status)
    assert 'value="accepted"' not in signed_in.get(run.get_absolute_url()).text
    assert decide(api, run, "accepted").status_code == 409
    assert decide(api, run, "reopened", reason="Why not?").status_code == 409
    assert decide(api, run, "rejected", reason="No.").status_code == (200 if status == "failed" else 409)
    assert not ArchivedTask.objects.exists()


def test_a_reversal_needs_a_reason_keeps_the_history_and_moves_the_archive(api, make_run):
    run = make_run()
    assert "reason" in decide(api, run, "rejected", reason=" \r\n").json()["errors"]
    steps = ["accepted", "rejected", "accepted", "reopened"]
    for revision, outcome in enumerate(steps):
        assert not revision or decide(api, run, outcome, revision=revision).status_code == 400
        review = decide(api, run, outcome, reason=f"Step {revision}.", revision=revision).json()
        assert bool(review["archived_task"]) == (outcome == "accepted") == (not ArchivedTask.objects.get().withdrawn)
    assert review["state"] == "waiting"
    assert [(each["outcome"], each["reason"]) for each in review["decisions"]] == [
        (outcome, f"Step {number}.") for number, outcome in enumerate(steps)
    ]


def test_a_reviewer_who_has_not_seen_a_decision_is_shown_it_and_keeps_their_text(api, colleague, make_run):
    run = make_run()
    decide(api, run, "accepted", reason="The tails are right.")
    form = {"outcome": "rejected", "text": "Too <slow>.", "revision": "0"}
    refused = colleague.post(f"/runs/{run.pk}/review/", form)
    assert refused.status_code == 409
    for words in (
        "engineer has decided",
        "The tails are right.",
        "Too &lt;slow&gt;.</textarea>",
        'revision" value="1"',
    ):
        assert words in refused.text
    assert Decision.objects.count() == 1
    assert colleague.post(f"/runs/{run.pk}/review/", form | {"revision": "1"}).status_code == 302
    assert api.get(f"/api/v1/runs/{run.pk}/").json()["review"] == "rejected"


def test_a_second_reviewer_who_agrees_adds_a_comment_and_no_decision(api, colleague, make_run):
    run = make_run()
    decide(api, run, "accepted")
    for _ in range(2):
        colleague.post(f"/runs/{run.pk}/review/", {"outcome": "accepted", "text": "Agreed.", "revision": "0"})
    assert (Decision.objects.count(), Comment.objects.get().text) == (1, "Agreed.")


def test_a_run_that_cannot_be_archived_is_not_accepted(api, make_run):
    refused = decide(api, make_run(files={}), "accepted")
    assert (refused.status_code, Decision.objects.count()) == (409, 0)
    assert "cannot be archived" in refused.json()["detail"]


def test_a_comment_is_sanitised_markdown_that_links_to_its_line(api, signed_in, make_run):
    run = make_run()
    text = "# Code\r\n\r\n**Use** <script>alert(1)</script> [this](javascript:alert(1)) ![](https://example.com/a.png)"
    assert comment(api, run, text, file="kernel/op_kernel/double_f32.asc", line=4).status_code == 201
    panel = signed_in.get(run.get_absolute_url()).text.partition('<section id="review"')[2].partition("</section>")[0]
    assert "<h1>Code</h1>" in panel and "<strong>Use</strong> &lt;script&gt;" in panel
    assert "javascript:" not in panel and "<img" not in panel
    assert "?right=kernel%2Fop_kernel%2Fdouble_f32.asc#right-4" in panel
    [listed] = api.get(f"/api/v1/runs/{run.pk}/comments/").json()["results"]
    assert (listed["author"], listed["text"], listed["line"]) == ("engineer", text.replace("\r\n", "\n"), 4)


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({"text": " \n"}, "text"),
        ({"text": "a\0"}, "text"),
        ({"text": "\ud800"}, "text"),
        ({"text": "a" * 10_001}, "text"),
        ({"file": "../state/run.json"}, "file"),
        ({"line": 1}, "file"),
        ({"file": "design/ir.txt", "line": 2}, "line"),
        ({"file": "design/ir.txt", "line": 10**30}, "line"),
        ({"lines": 1}, "lines"),
    ],
)
def test_a_bad_comment_is_refused_by_field(api, make_run, body, field):
    assert list(comment(api, make_run(), **body).json()["errors"]) == [field]
    assert not Comment.objects.exists()


def test_the_run_page_takes_the_same_queries_however_long_its_review(api, signed_in, make_run, count_queries):
    run = make_run()
    comment(api, run)
    few = count_queries(signed_in, run.get_absolute_url())
    for number in range(5):
        comment(api, run)
        decide(api, run, ["accepted", "rejected"][number % 2], reason="Because.", revision=number)
        api.post(f"/api/v1/runs/{run.pk}/rerun/", {"name": "again"})
    assert count_queries(signed_in, run.get_absolute_url()) == few
