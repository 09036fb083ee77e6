import random
from collections import defaultdict

import pytest

from knowledge_base import indexing, weights
from knowledge_base.library import Library, problems

WORDS = ["tail", "mask", "barrier", "DataCopyPad", "507035", "尾块", "对齐", "softmax", "tile", "cube"]


def contents(snapshot, terms):
    found = {}
    for term in terms:
        numbers, weights = snapshot.postings(term)
        assert numbers.tolist() == sorted(numbers)
        found[term] = {snapshot.entries[number].id: weight for number, weight in zip(numbers, weights, strict=True)}
    return {term: cards for term, cards in found.items() if cards}


def expected(library):
    postings = defaultdict(dict)
    for card_id in library.bundle.scan():
        for term, weight in weights.weigh(library.get(card_id)).items():
            postings[term][card_id] = weight
    return postings


def title_of(entry):
    return entry.title


def test_any_sequence_of_edits_leaves_the_index_as_the_files_say(library):
    chance, reader, terms = random.Random(1), Library(library.folder), set()
    for step in range(40):
        ids = {f"c{chance.randrange(120)}" for _ in range(150 if step == 0 else chance.choice([1, 1, 1, 2, 9]))}
        with library.writing() as bundle:
            bundle.write_many({i: f"# Step {step}\n{' '.join(chance.choices(WORDS, k=3))}" for i in sorted(ids)})
            bundle.delete(chance.choice(sorted(bundle.scan())))
        snapshot, truth = reader.snapshot(), expected(library)
        terms |= truth.keys()
        assert contents(snapshot, terms) == truth
        assert snapshot.column(title_of)[snapshot.live].tolist() == list(map(title_of, snapshot.entries.values()))
        assert len(list((library.folder / "index").glob("*.segment"))) == len(snapshot.parts) <= 4


def test_a_snapshot_outlives_the_files_that_it_was_read_from(library, save):
    save(library, "a", "tail")
    before, truth = Library(library.folder).snapshot(), expected(library)
    save(library, "a", "mask")
    library.reindex()
    assert contents(before, truth) == truth


def test_helper_processes_index_as_this_one_does_and_report_progress(library, save, monkeypatch):
    monkeypatch.setattr(indexing, "_CARDS_PER_SEGMENT", 4)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: {0, 1})
    for number in range(18):
        save(library, f"尾块/{number}", WORDS[number % 10])
    truth, reports = expected(library), []
    save(library, "broken", title="a: b")
    monkeypatch.delattr(weights, "weigh")  # only another process can index now
    snapshot = library.reindex(lambda *report: reports.append(report))
    assert contents(snapshot, truth) == truth
    assert reports == [(4, 19), (8, 19), (12, 19), (16, 19), (19, 19)]
    assert len(problems(snapshot)) == 1


def test_a_helper_that_dies_leaves_the_old_index_in_use(library, save, monkeypatch):
    for number in range(4):
        save(library, f"c{number}")
    library.snapshot()
    monkeypatch.setattr(indexing, "_CARDS_PER_SEGMENT", 1)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: {0, 1})
    monkeypatch.setattr("sys.executable", "false")
    with pytest.raises(OSError):
        library.reindex()
    assert len(Library(library.folder).snapshot().entries) == 4


def test_a_truncated_segment_is_rebuilt(library, save):
    save(library, "a", "tail")
    library.snapshot()
    (segment,) = (library.folder / "index").glob("*.segment")
    segment.write_bytes(segment.read_bytes()[:-5])
    assert list(Library(library.folder).snapshot().by_id) == ["a"]


def test_searches_leave_the_disk_to_a_watcher_but_writes_show_at_once(library, save):
    save(library, "a")
    library.snapshot()
    with Library(library.folder).watched():
        save(library, "on_disk")
        with library.writing() as bundle:
            bundle.write("written", "text")
            bundle.delete("a")
        assert list(library.snapshot().by_id) == ["written"]
    assert sorted(library.snapshot().by_id) == ["on_disk", "written"]
