import pytest

from knowledge_base import history


@pytest.fixture(autouse=True)
def three_cards(live, save):
    for name in "abc":
        save(live, name, "Text.")


def test_superseded_cards_point_to_their_replacement(curator, live):
    notices = curator.decide("supersede", "a", "b", "c", other="c")
    assert "Superseded 2 cards." in notices
    assert "cannot take its own place" in notices
    states = [(live.get(name).status, live.get(name).replaced_by) for name in "abc"]
    assert states == [("deprecated", "c"), ("deprecated", "c"), ("stable", "")]


def test_the_replacement_must_be_in_use(curator, live):
    curator.decide("supersede", "a", other="b")
    assert "a is retired" in curator.decide("supersede", "b", other="a")
    assert "no card" in curator.decide("supersede", "b", other="nil")
    assert live.get("b").status == "stable"


def test_neither_an_edit_nor_a_revert_can_close_a_circle(curator, live):
    curator.decide("supersede", "a", other="b")
    retired = history.version(live, "a")
    curator.decide("supersede", "b", other="c")
    assert "c → a → b → c" in curator.edit("c", "type:", "replaced_by: a\ntype:").text
    curator.decide("restore", "a")
    curator.decide("supersede", "c", other="a")
    form = {"to": retired, "version": history.version(live, "a")}
    assert "a → b → c → a" in curator.post("/curation/revert/a/", form, follow=True).text
    assert live.get("a").replaced_by == ""
