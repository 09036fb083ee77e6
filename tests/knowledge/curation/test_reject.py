from knowledge_base.ingest.batch import Terms, ingest_text
from knowledge_base.learning.learn import learn

DRAFT = "---\ntype: Runbook\nstatus: draft\n---\nLoosen the tolerance.\n"


def test_a_rejection_needs_a_reason(curator, live, save):
    save(live, "a", "Text.", status="draft")
    assert "Give a reason" in curator.decide("reject", "a", reason=" ")
    assert live.get("a").status == "draft"


def test_rejected_cards_keep_their_reason_and_can_be_restored(curator, live, save):
    before = [save(live, name, "Text.", status="draft").read_text() for name in "ab"]
    assert curator.decide("reject", "a", "b", reason="no: it's #1") == "Rejected 2 cards."
    assert "Nothing waits" in curator.read("")
    assert "no: it's #1" in curator.read("", shelf="retired")
    curator.decide("restore", "a", "b")
    assert [live.get(name).text for name in "ab"] == before


def test_an_ingest_does_not_bring_a_rejected_card_back(curator, live):
    terms = Terms("human:curator", is_curator=True)
    ingest_text(live, "a.md", DRAFT, terms)
    curator.decide("reject", "a", reason="A shortcut is no fix")
    ingest_text(live, "a.md", DRAFT, terms)
    assert "Nothing waits" in curator.read("")
    ingest_text(live, "a.md", DRAFT + "Please.\n", terms)
    assert live.get("a").status == "deprecated"


def test_a_rejected_proposal_is_not_made_again(curator, live, save, propose):
    save(live, "a", "Text.")
    curator.decide("reject", propose("a", "Text", "Wrong"), reason="Wrong")
    assert live.get(propose("a", "Text", "Wrong")).status == "deprecated"
    assert live.get("a").body == "Text.\n"


def test_a_run_does_not_bring_a_rejected_card_back(curator, live, evidence):
    (card_id,) = learn(live, evidence(1))
    curator.decide("reject", card_id, reason="Misleading")
    (proposal,) = learn(live, evidence(2))
    assert not any(entry.in_use for entry in live.snapshot().entries.values())
    assert "Misleading" in curator.read(f"review/{proposal}/")
