from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import OperationalError

from knowledge_base import usage
from knowledge_base.curation import insights, tally
from knowledge_base.models import CardUse


def test_reads_are_counted(curator, api, live, save):
    save(live, "a", "Text.", title="Read twice")
    curator.get("/cards/a/")
    api.get("/api/v1/knowledge/cards/a/")
    assert insights.use_of("a") == (2, 0, 0)
    assert "Read twice" in curator.read("use/")


def test_the_least_helpful_cards_in_use_come_first_with_their_notes(curator, live, save):
    for name, reports in {"mixed": [1, 1, 0], "bad": [0, 0], "good": [1], "retired": [0, 0, 0]}.items():
        save(live, name, status="deprecated" if name == "retired" else "stable")
        for helped in reports:
            usage.feedback(name, bool(helped), f"On {name}, as in /home/someone/x", "agent")
    rows = insights.least_helpful(live.snapshot().by_id)
    assert [(row["card_id"], row["yes"], row["no"]) for row in rows] == [("bad", 0, 2), ("mixed", 2, 1)]
    assert "On bad, as in REDACTED_HOME_1/x" in curator.read("use/")


def test_no_event_is_lost_to_other_writers_a_torn_line_or_a_database_failure(live, monkeypatch):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: usage.used(["a"], "api"), range(80)))
    with usage.waiting_file().open("ab") as file:
        file.write(b'\n{"type":"Us')
    usage.used(["a"], "mcp")

    def fail(uses):
        raise OperationalError

    with monkeypatch.context() as patch, pytest.raises(OperationalError):
        patch.setattr(tally, "_count_uses", fail)
        tally.collect()
    usage.used(["a"], "run")
    assert insights.use_of("a").times == 82


def test_events_do_not_pile_up_while_nobody_looks(live):
    for _ in range(70):
        usage.used(["a" * 1000], "api")
    assert CardUse.objects.get().count > 50
