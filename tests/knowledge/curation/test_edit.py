from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from knowledge_base import history
from knowledge_base.curation import diffs, editing
from knowledge_base.search import Query, search

TEXT = "\n---\n# ours\ntype:   Runbook\nodd: {a: 0x10}  # keep\n---\nFirst.\n\nSecond &amp; </textarea>.\n\nThird.\n"


@pytest.fixture
def path(live):
    live.bundle.path("a").write_text(TEXT)
    return live.bundle.path("a")


def test_an_edit_changes_only_what_was_typed_and_is_searchable(curator, live, path):
    assert curator.edit("a", "First", "Welford").status_code == 302
    assert path.read_bytes() == TEXT.replace("First", "Welford").encode()
    assert [hit.id for hit in search(live, Query("welford")).results] == ["a"]


@pytest.mark.parametrize(
    ("new", "cause"),
    [("odd: [", "broken YAML on line"), ("type: Twice\nodd: ", "appears twice"), ("x" * 2**20, "1 MiB")],
    ids=["yaml", "key", "size"],
)
def test_a_broken_edit_is_refused_with_its_cause_and_kept(curator, path, new, cause):
    response = curator.edit("a", "odd: ", new)
    assert response.status_code == 400
    assert cause in response.text
    assert new.replace("\n", "\r\n") in curator.fields(response)["text"]
    assert path.read_text() == TEXT


def test_the_second_of_two_edits_is_refused_and_can_be_combined(curator, path):
    form = curator.open("edit/a/")
    curator.edit("a", "First", "Theirs")
    refused = curator.edit("a", "Third", "Mine", form)
    assert refused.status_code == 409
    assert "<mark>Theirs</mark>" in refused.text
    assert "<mark>Mine</mark>" in refused.text
    form = curator.fields(refused)
    assert curator.post("/curation/edit/a/", form).status_code == 409
    combined = curator.post("/curation/edit/a/", {**form, "combine": ""})
    assert "Mine" not in path.read_text()
    curator.post("/curation/edit/a/", curator.fields(combined))
    assert path.read_text() == TEXT.replace("First", "Theirs").replace("Third", "Mine")


def test_an_edit_on_disk_is_overwritten_only_by_choice_and_stays_in_the_history(curator, live, path):
    form = curator.open("edit/a/")
    path.write_text("From git.\n")
    assert curator.edit("a", "First", "Mine", form).status_code == 409
    assert curator.edit("a", "First", "Mine", form, overwrite=history.version(live, "a")).status_code == 302
    assert "Mine" in path.read_text()
    assert "From git." in curator.read("history/a/")


def test_of_simultaneous_saves_exactly_one_wins(live, path):
    seen = history.version(live, "a")
    with ThreadPoolExecutor(6) as pool:
        saves = [pool.submit(editing.save, live, "a", f"Text {n}", seen, "human:curator") for n in range(6)]
    (winner,) = [number for number, save in enumerate(saves) if not save.exception()]
    assert sum(isinstance(save.exception(), history.ConflictError) for save in saves) == 5
    assert path.read_text() == f"Text {winner}"


def test_a_broken_file_can_be_mended(curator, live, path):
    path.write_text("---\ntitle: [Oops\n---\nText.\n")
    assert "broken YAML" in curator.read("review/a/")
    curator.edit("a", "[Oops", "Mended")
    assert live.get("a").title == "Mended"


def test_the_preview_is_harmless_and_names_what_lint_would(curator):
    page = curator.post(
        "/curation/preview/", {"card_id": "a", "text": "---\ntype: Note\n---\n**Bold** <script>x()</script>"}
    ).text
    assert "<strong>Bold</strong> &lt;script&gt;" in page
    assert "no description" in page


lines = st.lists(st.sampled_from(["a\n", "b\n", "c\n", "\n"]), min_size=1, max_size=8).map("".join)


@given(lines, lines)
@settings(derandomize=True, deadline=None)
def test_combining_with_no_change_or_the_same_change_gives_the_change(base, changed):
    for sides in ((base, changed), (changed, base), (changed, changed)):
        assert diffs.combine(base, *sides) == (changed, True)


@pytest.mark.parametrize(
    ("old", "new", "verified_by"),
    [
        ("Pad it", "Mask it", []),
        ("[950]", "[950, a2]", []),
        ("[tail]", "[tail, copy]", ["process:ci"]),
        ("}]\r\n---\r\nPad", "}, {by: 'human:curator'}]\r\n---\r\nMask", ["human:curator"]),
    ],
)
def test_a_check_lasts_only_as_long_as_the_text_that_was_checked(curator, live, save, old, new, verified_by):
    save(live, "b", "Pad it.", tags="[tail]", platforms="[950]", verified="[{by: 'process:ci'}]")
    checked = history.version(live, "b")
    curator.edit("b", old, new)
    assert live.get("b").verified_by == verified_by
    editing.revert(live, "b", checked, history.version(live, "b"), "human:curator")
    assert live.get("b").verified_by == ["process:ci"]


def test_the_preview_warns_that_a_check_will_go(curator, live, save):
    text = save(live, "b", "Pad it.", verified="{by: 'human:other'}").read_text()
    same, changed = (curator.post("/curation/preview/", {"card_id": "b", "text": text + more}) for more in ("", "No."))
    assert "saving removes them" not in same.text
    assert "saving removes them" in changed.text


def test_saving_over_another_edit_does_not_bring_a_check_back(curator, live, save):
    save(live, "b", "Pad it.", verified="{by: 'human:other'}")
    form = curator.open("edit/b/")
    curator.edit("b", "Pad", "Mask")
    curator.edit("b", "Pad", "Split", form, overwrite=history.version(live, "b"))
    assert (live.get("b").body, live.get("b").trust) == ("Split it.\n", "unverified")
