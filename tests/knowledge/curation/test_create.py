import pytest


def test_a_new_card_starts_from_its_title(curator, live):
    form = curator.open("new/", title="ret: 507035 尾块")
    assert curator.post("/curation/new/", form).status_code == 302
    card = live.get("notes/ret_507035_尾块")
    assert (card.title, card.status) == ("ret: 507035 尾块", "draft")


@pytest.mark.parametrize(
    "card_id",
    ["taken", "../outside", "notes/index", "notes/", "", "taken.md/below", "a/" * 3000],
    ids=lambda card_id: card_id[:20],
)
def test_an_id_that_cannot_be_used_is_refused_and_the_text_kept(curator, live, save, card_id):
    before = save(live, "taken", "Text.").read_text()
    response = curator.post("/curation/new/", {"card_id": card_id, "text": "My text."})
    assert (response.status_code, curator.fields(response)["text"]) == (400, "My text.")
    assert [live.get(name).text for name in live.bundle.scan()] == [before]
