from knowledge_base import history
from knowledge_base.ingest.batch import Terms, ingest_text
from knowledge_base.journal import Journal
from knowledge_base.learning.learn import learn


def revert(curator, live, card_id, to, seen=None):
    form = {"to": to, "version": history.version(live, card_id) if seen is None else seen}
    return curator.post(f"/curation/revert/{card_id}/", form, follow=True).text


def test_every_writer_leaves_a_revision(curator, live, evidence):
    (card_id,) = learn(live, evidence(7))
    ingest_text(live, "note.md", "A note.", Terms("human:importer", is_curator=True))
    live.bundle.path(card_id).write_text(live.get(card_id).text.replace("Start from", "Begin with"))
    curator.edit(card_id, "Begin with", "Try", reason="Shorter")
    actors = [revision.actor for revision in Journal(live.folder).revisions()]
    assert actors == ["human:curator", "process:disk", "human:importer", "process:opwright"]
    for text in ("Shorter", "Edited on disk", "evidence of run 7", "<mark>Try</mark>"):
        assert text in curator.read(f"history/{card_id}/")
    assert "human:importer" in curator.read("history/")


def test_a_revert_brings_back_the_exact_bytes_even_of_a_deleted_card(curator, live):
    path, original = live.bundle.path("a"), "\ufeff---\r\ntype: Note\r\n---\r\nText.\r\n".encode()
    path.write_bytes(original)
    first = history.version(live, "a")
    curator.edit("a", "Text", "Other")
    assert "Reverted a." in revert(curator, live, "a", first)
    assert path.read_bytes() == original
    path.unlink()
    assert "Deleted on disk" in curator.read("history/a/")
    revert(curator, live, "a", first)
    assert path.read_bytes() == original


def test_a_revert_is_refused_from_an_old_page_or_to_an_unknown_version(curator, live, save):
    save(live, "a", "One.")
    first = history.version(live, "a")
    curator.edit("a", "One", "Two")
    assert "was changed after" in revert(curator, live, "a", first, seen=first)
    assert "no such version" in revert(curator, live, "a", "0" * 64)
    assert live.get("a").body == "Two.\n"


def test_the_list_of_changes_is_paged(curator, live):
    with live.writing():
        history.write_all(live, [history.Change(f"n{n}", "Text.", "Imported") for n in range(52)], "process:test")
    assert "?before=3" in curator.read("history/")
    assert curator.read("history/", before=3).count("Imported") == 2
    assert "and 47 more. Imported." in (live.bundle.root / "log.md").read_text()


def test_an_upgrade_is_not_taken_for_an_edit(library):
    for text in (b"One.", b"Two."):
        library.install({"a": text})
    assert [revision.reason for revision in Journal(library.folder).revisions("a")] == ["Shipped with Opwright"] * 2
