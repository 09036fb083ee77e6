import shutil

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from knowledge_base.library import Library
from knowledge_base.search import Query, search

REVIEWED = "{by: 'human:curator'}"


def ids(library, text="", **options):
    return [hit.id for hit in search(library, Query(text, **options)).results]


@pytest.mark.parametrize(
    ("written", "typed"),
    [
        ("AscendC::DataCopyPad(x)", "datacopypad"),
        ("AscendC::DataCopyPad(x)", "copy pad"),
        ("datacopypad", "data_copy_pad"),
        ("T.alloc_l1", "alloc_l1"),
        ("T.alloc_l1", "L1"),
        ("failed, ret:507035.", "507035"),
        ("Ascend950", "950"),
        ("处理尾块时需要掩码", "尾块"),
        ("处理尾块时需要掩码", "码"),
        ("使用DataCopy搬运", "ＤａｔａＣｏｐｙ"),
        ("masked copies", "copying masks"),
        ("Überlauf", "überlauf"),
    ],
)
def test_words_are_found_however_they_are_typed(library, save, written, typed):
    save(library, "wanted", written)
    save(library, "other", "Nothing of the kind.")
    assert ids(library, typed) == ["wanted"]


def test_a_title_outranks_a_mention_and_a_rare_word_a_common_one(library, save):
    save(library, "a", "The barrier is in the kernel.")
    save(library, "b", "A kernel.", title="Barrier")
    save(library, "c", "kernel kernel kernel")
    assert ids(library, "barrier kernel") == ["b", "a", "c"]


def test_a_draft_ranks_below_reviewed_cards_with_the_same_words(library, save):
    save(library, "a", "tail", title="Tail", status="draft")
    save(library, "b", "tail")
    save(library, "c", "tail", verified=REVIEWED)
    assert ids(library, "tail") == ids(library) == ["c", "b", "a"]


def test_retired_cards_are_hidden_unless_asked_for(library, save):
    save(library, "old", "tail", status="superseded")
    save(library, "new", "tail")
    assert ids(library, "tail") == ["new"]
    assert ids(library, "tail", status="deprecated") == ["old"]


def test_filters_and_pages_count_every_match(library, save):
    for number in range(7):
        save(library, f"c{number}", "tail", type="Guide" if number < 5 else "API", tags=f"[T{number % 2}]")
    assert search(library, Query("tail", k=2, type="guide")).total == 5
    assert ids(library, "tail", k=2, offset=3, type="guide") == ["c3", "c4"]
    assert ids(library, tag="t1") == ["c1", "c3", "c5"]
    assert ids(library, offset=50) == []


def test_the_snippet_shows_the_match_deep_in_a_card(library, save):
    save(library, "long", "Filler words. " * 500 + "Call `DataCopyPad` on 非对齐 tails. " + "More filler. " * 50)
    (hit,) = search(library, Query("pad tail 非对齐")).results
    assert [hit.snippet[start:end] for start, end in hit.highlights] == ["Pad", "非对齐", "tails"]
    assert len(hit.snippet) < 250


def test_confident_only_when_a_card_has_most_of_the_query(live):
    assert search(live, Query("why does my fp16 output saturate")).confident
    stray = search(live, Query("kubernetes ingress certificate memory"))
    assert stray.total and not stray.confident


def test_the_query_is_never_syntax(library, save):
    save(library, "a", "tail mask")
    assert ids(library, 'tail NOT mask AND title:"(') == ["a"]
    assert ids(library, "*") == ids(library, "ta*") == []


@settings(max_examples=60, deadline=None, derandomize=True, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text())
def test_any_text_can_be_searched_for(live, text):
    for hit in search(live, Query(f"{text} tile")).results:
        assert all(0 <= start < end <= len(hit.snippet) for start, end in hit.highlights)


def test_edits_on_disk_reach_the_index_across_many_merges(library, save):
    save(library, "steady", "unchanging")
    for number in range(100, 114):
        path = save(library, "busy", f"version {number}")
        assert ids(library, str(number)) == ids(library, "version") == ["busy"]
        assert ids(library, str(number - 1)) == []
    path.unlink()
    assert ids(library) == ids(library, "unchanging") == ["steady"]


@pytest.mark.parametrize("damage", ["deleted", "*.json", "*.segment", "older version"])
def test_the_index_is_disposable(library, save, monkeypatch, damage):
    save(library, "a", "tail")
    library.reindex()
    if damage == "deleted":
        shutil.rmtree(library.folder / "index")
    elif damage == "older version":
        monkeypatch.setattr("knowledge_base.index.VERSION", 999)
    else:
        next((library.folder / "index").glob(damage)).write_bytes(b"junk")
    assert ids(Library(library.folder), "tail") == ["a"]


def test_search_does_not_wait_for_a_writer(library, save):
    save(library, "a", "tail")
    reader = Library(library.folder)
    assert ids(reader) == ["a"]
    with library.writing() as bundle:
        bundle.write("b", "tail")
        assert ids(reader) == ["a"]
    assert ids(reader) == ["a", "b"]
