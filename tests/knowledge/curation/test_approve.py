from knowledge_base import frontmatter
from knowledge_base.learning.learn import learn

LINES = "First.\n\nSecond.\n\nThird."


def test_approval_marks_the_card_and_keeps_the_rest(curator, live, save):
    save(live, "a", "Text.", status="draft  # from a trace", owner="0x10", verified="{by: 'process:ci'}")
    assert curator.decide("approve", "a") == "Approved a."
    card = live.get("a")
    assert (card.status, card.trust, card.verified_by) == ("stable", "human-reviewed", ["process:ci", "human:curator"])
    assert "# from a trace" in card.text
    assert "owner: 0x10" in card.text
    assert "Nothing waits" in curator.read("")


def test_in_bulk_only_the_card_that_changed_after_it_was_seen_is_refused(curator, live, save):
    for name in "abc":
        save(live, name, "Text.", status="draft")
    seen = [curator.see(name) for name in "abc"]
    save(live, "b", "Text!", status="draft")
    notices = curator.decide("approve", seen=seen, queue="")
    assert "Approved 2 cards." in notices
    assert "b was changed after you opened it" in notices
    assert [live.get(name).status for name in "abc"] == ["stable", "draft", "stable"]


def test_a_card_as_windows_saves_it_can_be_approved(curator, live):
    live.bundle.path("a").write_bytes("\ufeff\r\n---\r\nstatus: draft\r\ntags: a, 507035\r\n---\r\n尾块\r\n".encode())
    curator.decide("approve", "a")
    card = live.get("a")
    assert (card.trust, card.tags, card.body) == ("human-reviewed", ["a", "507035"], "尾块\n")


def test_proposals_are_applied_and_keep_what_changed_meanwhile(curator, live, save, propose):
    save(live, "a", LINES)
    first, third = propose("a", "First", "1st"), propose("a", "Third", "3rd")
    curator.edit("a", "Second", "2nd")
    assert curator.decide("approve", first, third) == "Approved 2 cards."
    card = live.get("a")
    assert (card.body, card.trust, card.amends) == ("1st.\n\n2nd.\n\n3rd.\n", "human-reviewed", "")
    assert list(live.snapshot().by_id) == ["a"]


def test_a_proposal_is_refused_if_its_card_changed_after_the_diff_was_seen(curator, live, save, propose):
    save(live, "a", LINES)
    seen = curator.see(propose("a", "First", "1st"))
    curator.edit("a", "Third", "3rd")
    assert "a was changed" in curator.decide("approve", seen=[seen])
    assert "First" in live.get("a").body


def test_a_proposal_that_conflicts_is_settled_in_the_editor(curator, live, save, propose):
    save(live, "a", LINES)
    proposal = propose("a", "First", "Theirs")
    curator.edit("a", "First", "Ours")
    assert "same lines" in curator.decide("approve", proposal)
    form = curator.open(f"merge/{proposal}/", other="a")
    assert "Ours.\r\n=======\r\nTheirs." in form["text"]
    assert "starts a conflict" in curator.post(f"/curation/merge/{proposal}/", form).text
    curator.post(f"/curation/merge/{proposal}/", {**form, "text": "---\ntype: Note\n---\nBoth."})
    assert (live.get("a").body, live.get("a").trust) == ("Both.", "human-reviewed")
    assert list(live.snapshot().by_id) == ["a"]


def test_a_card_that_amends_itself_is_not_deleted(curator, live, save):
    save(live, "a", "Text.", status="draft", amends="a")
    assert "names itself" in curator.decide("approve", "a")
    assert live.get("a").status == "draft"


def test_later_runs_reach_an_approved_card_through_the_queue(curator, live, evidence):
    (card_id,) = learn(live, evidence(1))
    curator.decide("approve", card_id)
    for run in (2, 3):
        (proposal,) = learn(live, evidence(run, tile=run))
        curator.edit(card_id, "Start from", f"Note {run}. Start from")
        assert "Approved" in curator.decide("approve", proposal)
    card = live.get(card_id)
    assert frontmatter.read(card.text)[0]["evidence"]["runs"] == "3"
    assert card.body.count("[Run ") == 3
    assert "Note 2. Note 3." in card.body


def test_comments_survive_a_proposal(curator, live, propose):
    front = "status: stable\n# why it is stable\nverified: {by: 'process:ci'}\n# who owns it\nowner: us\n"
    live.bundle.path("a").write_text(f"---\n{front}---\nText.\n")
    curator.decide("approve", propose("a", "Text", "Better"))
    card = live.get("a")
    assert (card.body, card.verified_by) == ("Better.\n", ["human:curator"])
    assert [card.text.count(comment) for comment in ("# why it is stable", "# who owns it")] == [1, 1]


def test_plain_markdown_gains_front_matter_a_key_to_a_line(curator, live, save):
    live.bundle.path("a").write_text("Text.\n")
    save(live, "b")
    curator.decide("supersede", "a", other="b")
    curator.decide("restore", "a")
    curator.decide("approve", "a")
    assert live.get("a").text.startswith("---\nstatus: stable\nverified:\n")
