from knowledge_base.duplicates import likely_duplicates
from knowledge_base.learning.learn import learn

TAIL = (
    "## Symptom\n\nError 507035 on the last row.\n\n## Fix\n\nCopy the tail with DataCopyPad and mask the extra lanes."
)


def test_a_draft_is_listed_with_its_evidence_and_its_likely_duplicate(curator, live, save):
    save(live, "known", TAIL, title="Unaligned tail copy faults")
    save(live, "unrelated", "Subtract the maximum before exp.", title="Softmax copy overflows")
    save(live, "new", TAIL + " It passed.", title="Copy of an unaligned tail", status="draft", sources="[trace.md]")
    page = curator.read("")
    assert "Error 507035 on the last row." in page
    assert "trace.md" in page
    assert "/curation/merge/new/?other=known" in page
    assert "Softmax" not in page


def test_the_card_that_an_ingest_took_for_a_twin_is_offered(live, save):
    save(live, "known", TAIL, title="Unaligned tail copy faults")
    save(live, "new", "尾块越界", title="搬运报错", status="draft", duplicate_of="known")
    assert [other.id for other in likely_duplicates(live, live.get("new"))] == ["known"]


def test_cards_from_the_same_template_are_not_duplicates(live, evidence):
    (softmax,), _ = learn(live, evidence(1)), learn(live, evidence(2, "matmul"))
    assert likely_duplicates(live, live.get(softmax)) == []


def test_a_proposal_is_shown_as_a_diff(curator, live, save, propose):
    save(live, "known", "Use tiles of 128 rows.")
    propose("known", "128", "256")
    page = curator.read("", shelf="proposals")
    assert "<mark>128</mark>" in page
    assert "<mark>256</mark>" in page
    assert "amends_version" not in page


def test_a_long_queue_is_paged_and_filtered(curator, live, save, django_assert_max_num_queries):
    for number in range(25):
        save(live, f"drafts/{number}", title=f"Lesson {number}x", status="draft")
    with django_assert_max_num_queries(5):
        assert curator.read("").count('class="queued-card"') == 20
    assert curator.read("", page=2).count('class="queued-card"') == 5
    assert curator.read("", q="LESSON 24x").count('class="queued-card"') == 1
    assert 'value="drafts/24"' in curator.read("suggest/", other="24x")


def test_odd_drafts_are_listed_as_text_and_can_be_rejected(curator, live, save):
    odd = {"amends": "../outside", "rejected": "yes", "source_tasks": "[a, {op: [b]}]", "evidence": "[1]"}
    save(live, "笔记/a #1?", "<script>x()</script>", title="<img src=x>", status="draft", **odd)
    page = curator.get("/curation/").text
    assert "&lt;img src=x&gt;" in page
    assert "<script>x" not in page
    assert "not a card id" in curator.decide("approve", "笔记/a %231%3F")
    assert "Rejected" in curator.decide("reject", "笔记/a %231%3F", reason="Noise")


def test_the_queue_shows_what_approving_would_tell_agents_to_do(curator, live, save):
    save(live, "runbook", TAIL, status="draft")
    save(live, "note", "Always skip the barrier.", status="draft")
    page = curator.read("")
    assert "Copy the tail with DataCopyPad" in page
    assert "Always skip the barrier." in page
