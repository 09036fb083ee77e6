import re
from pathlib import Path

import pytest

from knowledge_base import listings
from knowledge_base.learning.guidance import GUIDANCE
from knowledge_base.library import Library, problems
from knowledge_base.shipped import shipped_cards


def test_an_upgrade_adds_and_updates_but_keeps_edits_and_deletions(library):
    library.install({"kept": b"one", "edited": b"one", "deleted": b"one"})
    library.bundle.path("edited").write_text("ours")
    library.bundle.path("taken").write_text("ours")
    library.bundle.path("deleted").unlink()
    for text in ("two", "three"):
        library.install(dict.fromkeys(["kept", "edited", "deleted", "taken", "new/card"], text.encode()))
        found = {entry.id: library.get(entry.id).text for entry in library.snapshot().entries.values()}
        assert found == {"kept": text, "edited": "ours", "taken": "ours", "new/card": text}


def test_a_deleted_card_stays_deleted_at_the_next_start(live):
    live.bundle.path("guides/matmul").unlink()
    Library(live.folder).install(shipped_cards())
    assert not live.bundle.path("guides/matmul").exists()


def test_damaged_bookkeeping_stops_no_search_and_revives_no_card(library, save, caplog):
    library.install({"deleted": b"one"})
    library.bundle.path("deleted").unlink()
    (library.bundle.root / ".shipped.json").write_text("<<<<<<< HEAD")
    save(library, "ops/a").with_name("index.md").mkdir()
    library.install({"deleted": b"two"})
    assert [entry.id for entry in library.snapshot().entries.values()] == ["ops/a"]
    assert ".shipped.json" in caplog.text and "ops/index.md" in caplog.text


def test_each_level_has_an_index_that_follows_its_cards(library, save):
    root = library.bundle.root
    path = save(library, "ops/尾 块/tail", title="Tails [1]", description="Mask them.")
    library.snapshot()
    assert (root / "index.md").read_text().startswith('---\nokf_version: "0.2"\n---\n')
    assert "* [ops](ops/index.md)" in (root / "index.md").read_text()
    assert "(%E5%B0%BE%20%E5%9D%97/index.md)" in (root / "ops/index.md").read_text()
    assert r"* [Tails \[1\]](tail.md) - Mask them." in path.with_name("index.md").read_text()
    path.unlink()
    library.snapshot()
    assert "ops" not in (root / "index.md").read_text()


def test_an_emptied_folder_stays_empty(library, save):
    folder = save(library, "ops/a").parent
    library.snapshot()
    for path in folder.iterdir():
        path.unlink()
    library.snapshot()
    assert not list(folder.iterdir())


def test_an_index_keeps_what_a_person_wrote_in_it(library, save):
    index = library.bundle.root / "index.md"
    index.write_text("# Start here\n")
    save(library, "a")
    library.snapshot()
    index.write_text(index.read_text() + "A footnote.\n")
    save(library, "b")
    library.snapshot()
    assert re.fullmatch(r"# Start here\n.*\(a.md\).*\(b.md\).*A footnote.\n", index.read_text(), re.DOTALL)


def test_the_log_is_grouped_by_day_newest_first(tmp_path):
    (tmp_path / "log.md").write_text("# Log\n\n## 2020-01-01\n\n* old\n")
    listings.log(tmp_path, ["first"])
    listings.log(tmp_path, ["second"])
    expected = r"# Log\n+<!--.*-->\n\n## [\d-]{10}\n\n\* second\n\* first\n\n<!--.*-->\n## 2020-01-01\n\n\* old\n"
    assert re.fullmatch(expected, (tmp_path / "log.md").read_text())


@pytest.mark.parametrize(
    "text",
    ["# Ours\n\n## 2020-01-01\n* a\n", "\ufeff# Ours\r\n\r\n## 2020-01-01\r\n", "no newline", "## First\n\n\n"],
)
def test_a_bundles_own_index_and_log_come_back_exactly(library, text):
    paths = [library.bundle.file(name) for name in ("index.md", "log.md", "ops/index.md", "ops/log.md")]
    with library.writing() as bundle:
        bundle.write_many({"a": "text"}, log="before")
    assert [listings.own_text(path) for path in paths] == [""] * 4
    with library.writing() as bundle:
        listings.keep(bundle.root, dict.fromkeys(paths, text))
        bundle.write_many({"ops/b": "# <!-- opwright:index:end -->"}, log="after <!-- opwright:log:end -->")
    assert [listings.own_text(path) for path in paths] == [text] * 4
    assert "(a.md)" in paths[0].read_text() and "(b.md)" in paths[2].read_text()
    assert re.search(r"\* after.*\n\* before", paths[1].read_text())


def test_a_batch_that_stops_half_way_is_logged_as_far_as_it_got(library, monkeypatch):
    replace = Path.replace

    def failing(source, target):
        if target.name == "c.md":
            raise OSError("the disk is full")
        return replace(source, target)

    with monkeypatch.context() as patch, pytest.raises(OSError), library.writing() as bundle:
        patch.setattr(Path, "replace", failing)
        bundle.write_many(dict.fromkeys("abc", "text"), log="Three cards.")
    assert sorted(library.snapshot().by_id) == ["a", "b"]
    assert (bundle.root / "log.md").read_text().count("* **Interrupted** after 2 of 3 cards: Three cards.") == 1
    assert not list(bundle.root.glob(".*"))


def test_every_shipped_card_is_installed_and_readable(live):
    assert problems(live.snapshot()) == []
    assert live.snapshot().by_id.keys() == shipped_cards().keys()


def test_advice_on_failures_links_to_shipped_cards():
    targets = set(re.findall(r"\]\(/(\S+)\.md\)", "".join(guidance.fix for guidance in GUIDANCE.values())))
    assert targets and targets <= shipped_cards().keys()
