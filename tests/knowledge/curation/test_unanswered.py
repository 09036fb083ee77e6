import pytest

from knowledge_base import usage
from knowledge_base.curation import insights, tally


@pytest.fixture
def ask(api, live, save):
    save(live, "a", "Subtract the maximum.", title="Softmax overflows")
    return lambda text: api.get("/api/v1/knowledge/search/", {"q": text})


def missed():
    return [(query.text, query.count) for query in insights.missed_queries()]


def test_misses_with_the_same_words_are_counted_together(ask):
    for text in ("zebra stripes", "softmax overflows", "", "Stripes  ZEBRA?", "quagga"):
        ask(text)
    assert missed() == [("zebra stripes", 2), ("quagga", 1)]


def test_only_what_a_person_ends_up_typing_is_counted(ask, signed_in, curator):
    def type_in(client, *texts):
        for text in texts:
            client.get("/cards/", {"q": text}, headers={"HX-Request": "true", "HX-Target": "results"})

    type_in(signed_in, "ze", "zebr", "zebra str")
    type_in(curator, "so", "sofmax", "softmax overflows")
    curator.get("/cards/a/")  # which brings the counts up to date
    type_in(signed_in, "zebra stripes")
    assert missed() == [("zebra stripes", 1)]


def test_queries_are_redacted_and_bounded(ask, monkeypatch):
    monkeypatch.setattr(tally, "MAX_MISSED_QUERIES", 2)
    for text in ("oldest", "zebra " * 1000, "login password=hunter2abc in /home/someone/x"):
        ask(text)
    assert "hunter2abc" not in usage.waiting_file().read_text()
    (private, _), (long, _) = missed()
    assert private == "login password=REDACTED_SECRET_1 in REDACTED_HOME_1/x"
    assert len(long) == usage.MAX_QUERY_CHARACTERS


def test_a_query_leads_to_a_new_card_or_is_dismissed_until_reopened(ask, curator):
    ask("zebra stripes")
    assert "/curation/new/?title=zebra%20stripes" in curator.read("unanswered/")
    form = {"query": insights.missed_queries().get().pk}
    curator.post("/curation/unanswered/", form)
    ask("zebra stripes")
    assert missed() == []
    curator.post("/curation/unanswered/?dismissed", form)
    assert missed() == [("zebra stripes", 2)]


def test_a_secret_that_a_long_log_names_once_is_kept_from_the_list(curator, api, live):
    log = "export API_TOKEN=zq81xkv7plm3\n" + "INFO waiting\n" * 300 + "ERROR frobnicator rejected zq81xkv7plm3\n"
    answer = api.post("/api/v1/knowledge/preflight/", {"task": log}, content_type="application/json")
    assert answer.json()["confident"] is False
    page = curator.read("unanswered/")
    assert "frobnicator" in page and "zq81xkv7plm3" not in page
