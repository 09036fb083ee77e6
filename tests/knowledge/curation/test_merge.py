import pytest


@pytest.fixture(autouse=True)
def two_cards(live, save):
    save(live, "kept", "## Fix\n\nPad it.", tags="[tail]  # ours", sources="[{resource: a, usage_count: 3}]")
    body = "# Twin\n\n## Fix\n\nSee [this](other.md#top).\n\n```sh\n# a comment\n```"
    save(live, "new/twin", body, status="draft", tags="[tail, copy]", signal="'507035'", resource="b", sources="[c]")


def test_a_merge_is_previewed_and_loses_nothing(curator, live):
    form = curator.open("merge/new/twin/", other="kept")
    assert live.get("new/twin").status == "draft"
    assert curator.post("/curation/merge/new/twin/", form).status_code == 302
    kept, twin = live.get("kept"), live.get("new/twin")
    assert (kept.tags, kept.aliases) == (["tail", "copy"], ["507035"])
    assert {source.resource for source in kept.sources} == {"a", "b", "c"}
    for text in ("# ours", "usage_count: 3}", "Pad it.\n\n## Twin", "### Fix", "(/new/other.md#top)", "\n# a comment"):
        assert text in kept.text
    assert (twin.status, twin.replaced_by) == ("deprecated", "kept")


def test_several_cards_are_merged_into_one_once(curator, live, save):
    save(live, "third", "Mask it.", status="draft")
    assert curator.decide("merge", "new/twin", "third", other="/kept.md") == "Merged 2 cards."
    assert "already" in curator.decide("merge", "third", other="kept")
    assert [live.get("kept").body.count(text) for text in ("Pad it.", "See [this]", "Mask it.")] == [1, 1, 1]


@pytest.mark.parametrize("changed", ["kept", "new/twin"])
def test_a_merge_is_refused_if_either_card_changed(curator, live, changed):
    form = curator.open("merge/new/twin/", other="kept")
    curator.edit(changed, "Fix", "Remedy")
    response = curator.post("/curation/merge/new/twin/", form)
    assert (response.status_code, curator.fields(response)) == (409, form)
    assert live.get("new/twin").status == "draft"


@pytest.mark.parametrize(("other", "cause"), [("", "Name the other"), ("nil", "no card"), ("new/twin", "own place")])
def test_the_target_must_be_another_card(curator, other, cause):
    assert cause in curator.read("merge/new/twin/", other=other)


def test_merged_text_does_not_inherit_the_review_of_its_card(curator, live):
    curator.decide("approve", "kept")
    curator.decide("merge", "new/twin", other="kept")
    assert (live.get("kept").status, live.get("kept").trust) == ("stable", "unverified")
