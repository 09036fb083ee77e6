import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from msgspec.structs import replace

from generator.contract import Failure
from tests.web.conftest import PASSED
from webapp.accounts.users import get_or_create_user
from webapp.batches.models import Batch
from webapp.reviews.reviewing import decide
from webapp.runs.models import Run


def names(response):
    return re.findall(r'class="name"[^>]*>([^<]*)<', response.text)


@pytest.fixture
def three_runs(make_run):
    make_run("gelu", verdicts=[replace(PASSED, timing=replace(PASSED.timing, time_us=90.0))])
    make_run("sort", "failed", verdicts=[], failure=Failure("A", "unsupported", "No sort."))
    make_run("swiglu")


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("", ["swiglu", "sort", "gelu"]),
        ("q=LU&status=", ["swiglu", "gelu"]),
        ("q=%25", []),
        ("status=failed", ["sort"]),
        ("sort=name", ["gelu", "sort", "swiglu"]),
        ("sort=time", ["swiglu", "gelu", "sort"]),
        ("sort=-time", ["gelu", "swiglu", "sort"]),
    ],
)
def test_the_page_and_the_api_filter_and_sort_alike(signed_in, api, three_runs, query, expected):
    assert names(signed_in.get(f"/runs/?{query}")) == expected
    assert [run["name"] for run in api.get(f"/api/v1/runs/?{query}").json()["results"]] == expected


def test_runs_are_filtered_by_review_owner_executor_batch_and_parent(signed_in, api, user, make_run):
    colleague = get_or_create_user("colleague")
    fresh, accepted, reopened = make_run("fresh"), make_run("accepted"), make_run("reopened", owner=colleague)
    failed = make_run("failed", "failed", owner=colleague)
    decide(accepted, user, "accepted")
    decide(reopened, user, "rejected", "Slow.")
    decide(reopened, user, "reopened", "It was the emulator.", 1)
    Run.objects.filter(pk=failed.pk).update(executor="npu", parent=fresh)
    batch = Batch.objects.create(name="many", owner=user)
    batch.entries.create(path="fresh.py", run=fresh)
    for query, expected in {
        "review=waiting": ["reopened", "fresh"],
        "review=accepted": ["accepted"],
        "review=rejected": [],
        "review=waiting&mine=true": ["fresh"],
        "owner=colleague&batch=&target=ascend950": ["failed", "reopened"],
        "executor=npu": ["failed"],
        f"batch={batch.pk}": ["fresh"],
        f"parent={fresh.pk}": ["failed"],
    }.items():
        assert names(signed_in.get(f"/runs/?{query}")) == expected, query
        assert [run["name"] for run in api.get(f"/api/v1/runs/?{query}").json()["results"]] == expected, query
    listed = api.get("/api/v1/runs/").json()["results"]
    assert [run["review"] for run in listed] == [None, "waiting", "accepted", "waiting"]


def test_a_pass_says_that_it_is_emulated_and_its_time_estimated(signed_in, three_runs):
    page = signed_in.get("/runs/").text
    assert page.count(">emulated<") == 2
    assert page.count(">estimated ·<") == 2


def test_an_unknown_filter_is_explained(signed_in, api):
    assert "not a valid choice" in signed_in.get("/runs/?sort=owner__password").text
    assert list(api.get("/api/v1/runs/?status=fine").json()["errors"]) == ["status"]


def test_pages_keep_the_filter_and_take_the_same_queries_however_long(signed_in, api, make_run):
    def queries():
        with CaptureQueriesContext(connection) as captured:
            signed_in.get("/runs/")
            api.get("/api/v1/runs/")
        return len(captured)

    run = make_run()
    make_run(status="queued")
    queries()  # The first use of a token is recorded.
    few = queries()
    copied = {"name": "copy", "owner": run.owner, "request_json": run.request_json, "result_json": run.result_json}
    Run.objects.bulk_create(Run(**copied) for _ in range(60))
    assert queries() == few
    assert 'href="?q=copy&amp;page=2"' in signed_in.get("/runs/?q=copy").text
    assert len(names(signed_in.get("/runs/?q=copy&page=2"))) == 10
    assert api.get("/api/v1/runs/?q=copy").json()["next"].endswith("?page=2&q=copy")
