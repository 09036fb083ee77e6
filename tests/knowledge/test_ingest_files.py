"""Handing in cards: folders, zips, second ingests, and files that cannot be taken."""

import io
import json
import os
import stat
import zipfile

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import CommandError, call_command

from knowledge_base import frontmatter, history
from knowledge_base.ingest import sources
from knowledge_base.ingest.batch import Terms, ingest
from knowledge_base.search import Query, search
from tests.knowledge.transfer import CURATOR, ENGINEER, card, hand_in, outcomes, tree, write_tree, zipped

API = "/api/v1/knowledge/ingest/"


def edit(library, card_id, text):
    with library.writing():
        history.write(library, card_id, text, "human:curator", "Edited")


def test_every_kind_of_markdown_keeps_its_path_and_text_and_is_searchable(library, tmp_path):
    files = {
        "okf/tiles.md": card("Tiles", "quartz", custom="{deep: [1, 2]}  # stays"),
        "v1/note.md": card("Note", "quartz", schema_version="okf.v1", status="active"),
        "pulls/12.md": card("Pull", "quartz", status="merged"),
        "tuning/SKILL.md": "---\nname: tuning\ndescription: Tune.\n---\nquartz\n",
        "笔记/对齐.md": "# 对齐\n\nquartz\n",
        "tuning/run.sh": "echo\n",
    }
    write_tree(tmp_path / "in", {**files, ".git/HEAD.md": "hidden"})
    stages = []
    report = ingest(library, sources.from_path(tmp_path / "in"), CURATOR, lambda *told: stages.append(told))
    assert outcomes(report) == dict.fromkeys(files, "added")
    assert all((library.bundle.root / path).read_text() == text for path, text in files.items())
    found = search(library, Query(q="quartz")).results
    assert {(hit.id, hit.status) for hit in found} == {(path[:-3], "stable") for path in list(files)[:5]}
    assert ("Reading", 6, 6) in stages
    assert stages[-1] == ("Indexing", 5, 5)


def test_a_dry_run_foretells_the_report_and_a_second_ingest_changes_nothing(library):
    files = {"a.md": card("A"), "index.md": "# Mine\n", "log.md": "# Log\n\n## 2026-01-01\n\n* Began.\n", "x.png": b"1"}
    dry = hand_in(library, files, CURATOR._replace(dry_run=True))
    assert tree(library.bundle.root) == {}
    assert hand_in(library, files).files == dry.files
    before = tree(library.bundle.root)
    as_saved_on_windows = {**files, "a.md": "\ufeff" + card("A").replace("\n", "\r\n")}
    assert hand_in(library, as_saved_on_windows).unchanged == 4
    assert tree(library.bundle.root) == before


@pytest.mark.parametrize("few", [0, 500])
def test_what_a_curator_did_outlasts_later_ingests(library, monkeypatch, few):
    monkeypatch.setattr("knowledge_base.ingest.documents._FEW_CARDS", few)
    names = ["untouched", "edited", "on_disk", "retired", "deleted"]
    first, second = ({f"{name}.md": card(name, body) for name in names} for body in ("one", "two"))
    hand_in(library, first)
    edit(library, "edited", card("edited", "mine"))
    edit(library, "retired", card("retired", "one", status="deprecated"))
    (library.bundle.root / "on_disk.md").write_text(card("on_disk", "mine"))
    (library.bundle.root / "deleted.md").unlink()
    assert hand_in(library, first).unchanged == 5
    report = hand_in(library, second)
    assert [item.outcome for item in report.files] == ["updated", "proposed", "proposed", "unchanged", "unchanged"]
    assert [library.get(name).body.strip() for name in names[:3]] == ["two", "mine", "mine"]
    assert library.get(report.files[1].id).amends == "edited"
    assert library.get("retired").status == "deprecated"
    assert not (library.bundle.root / "deleted.md").exists()
    assert hand_in(library, second).unchanged == 5
    assert hand_in(library, second, CURATOR._replace(overwrite=True)).unchanged == 1
    assert {library.get(name).body.strip() for name in names} == {"two"}


def test_a_listing_or_attachment_edited_here_is_kept_and_a_replaced_one_is_saved(library):
    hand_in(library, {"a/index.md": "# One\n", "a/x.py": "one", "a/y.py": "one"})
    write_tree(library.bundle.root, {"a/index.md": "# Mine\n", "a/x.py": "mine"})
    report = hand_in(library, {"a/index.md": "# Two\n", "a/x.py": "two", "a/y.py": "two"})
    assert [item.outcome for item in report.files] == ["refused", "refused", "updated"]
    assert tree(library.bundle.root / "a") == {"index.md": b"# Mine\n", "x.py": b"mine", "y.py": b"two"}
    assert list(tree(library.folder / "replaced").values()) == [b"one"]


def test_anyone_else_hands_in_redacted_drafts_that_claim_and_replace_nothing(library):
    hand_in(library, {"old.md": card("Old")})
    claims = {"status": "stable", "verified": "{by: 'human:boss'}", "generated": "{by: opwright}", "amends": "old"}
    files = {"new.md": card("New", "password=hunter22", custom="kept", **claims), "old.md": card("Mine"), "x.sh": "rm"}
    report = hand_in(library, files, ENGINEER._replace(overwrite=True))
    assert [item.outcome for item in report.files] == ["added", "proposed", "refused"]
    fields, body = frontmatter.read(library.get("new").text)
    assert fields == {"type": "Runbook", "title": "New", "custom": "kept", "status": "draft"}
    assert body.strip() == "password=REDACTED_SECRET_1"
    assert library.get("old").title == "Old"
    assert hand_in(library, files, ENGINEER).unchanged == 2


def test_bad_files_are_named_with_their_cause_and_the_rest_go_in(library, tmp_path):
    causes = {
        "gbk.md": ("# A\n对齐".encode("gbk"), "not UTF-8 (line 2)"),
        "utf16.md": ("# A".encode("utf-16-le"), "not UTF-8"),
        "yaml.md": ("---\ntitle: a\ntags: [b\n---\n", "broken YAML on line"),
        "bomb.md": ("---\na: &a [x]\nb: [" + "*a, " * 30 + "]\n---\n", "aliases"),
        "large.md": ("x" * (2**20 + 1), "larger than 1 MiB"),
        "empty.md": ("\n", "empty"),
        "index.md/inside.md": ("# A", "cannot be a folder"),
    }
    write_tree(tmp_path / "in", {"good.md": "# Good", **{path: content for path, (content, _) in causes.items()}})
    (tmp_path / "private.md").write_text("# Private")
    (tmp_path / "in/link.md").symlink_to(tmp_path / "private.md")
    (tmp_path / "in/loop").symlink_to(tmp_path)
    os.mkfifo(tmp_path / "in/pipe.md")
    causes |= {"link.md": ("", "symbolic link"), "loop": ("", "symbolic link"), "pipe.md": ("", "ordinary file")}
    report = ingest(library, sources.from_path(tmp_path / "in"), CURATOR)
    refused = {item.path: item.cause for item in report.files if item.outcome == "refused"}
    assert refused.keys() == causes.keys()
    assert all(cause in refused[path] for path, (_, cause) in causes.items())
    assert list(library.bundle.scan()) == ["good"]


@pytest.mark.parametrize("encoding", ["utf-8", "gbk"])
def test_a_zip_as_people_make_it(library, encoding):
    name = "对齐".encode(encoding)
    stand_in = "Q" * len(name)  # so that the name goes in without the flag that says it is UTF-8
    files = {
        "kb/": "",
        f"kb\\notes\\{stand_in}.md": "# A",
        "kb/b.MD": "# B",
        "__MACOSX/kb/._b.md": "x",
        ".DS_Store": "",
    }
    archive = io.BytesIO(zipped(files).replace(stand_in.encode(), name))
    report = ingest(library, sources.from_stream("KB.ZIP", archive), CURATOR)
    assert [(item.id, item.outcome) for item in report.files] == [("notes/对齐", "added"), ("b", "added")]


def test_zip_entries_that_leave_the_bundle_link_or_clash_are_refused(library):
    link = zipfile.ZipInfo("link.md")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    bad = ["../out.md", "/abs.md", "C:\\win.md", "a/../../out.md", link, "good.markdown", "good.md/under.md"]
    archive = zipped({"good.md": "# Good", **dict.fromkeys(bad, "# Bad")})
    report = ingest(library, sources.from_stream("x.zip", io.BytesIO(archive)), CURATOR)
    assert (report.added, report.refused) == (1, 7)
    assert [path.name for path in library.folder.parent.rglob("*.md") if "Bad" in path.read_text()] == []


def test_archives_past_the_limits_are_refused_unread(monkeypatch):
    with pytest.raises(sources.SourceError, match="would unpack to 20 MiB"):
        sources.from_stream("bomb.zip", io.BytesIO(zipped({"a.bin": bytes(20 * 2**20)})))
    with pytest.raises(sources.SourceError, match="not a zip"):
        sources.from_stream("cut.zip", io.BytesIO(zipped({"a.md": "a"})[:-30]))
    for limit, message in [("MAX_FILES", "more than 1 files"), ("MAX_ZIP_BYTES", "larger than")]:
        monkeypatch.setattr(sources, limit, 1)
        with pytest.raises(sources.SourceError, match=message):
            sources.from_stream("x.zip", io.BytesIO(zipped({"a.md": "a", "b.md": "b"})))


def test_files_cannot_go_into_a_folder_outside_the_bundle(library):
    with pytest.raises(sources.SourceError, match="leads out"):
        hand_in(library, {"a.md": "# A"}, Terms("human:curator", True, into="../up"))


def test_the_command_exits_with_1_for_a_refusal_and_2_for_a_missing_source(live, tmp_path):
    write_tree(tmp_path / "in", {"a.md": "# A", "b.md": b"\xff"})
    printed = io.StringIO()
    with pytest.raises(SystemExit, match="1"):
        call_command("knowledge", "ingest", str(tmp_path / "in"), "--into", "team", "--json", stdout=printed)
    assert [item["id"] for item in json.loads(printed.getvalue())["files"]] == ["team/a", ""]
    with pytest.raises(CommandError, match="No such file") as refusal:
        call_command("knowledge", "ingest", str(tmp_path / "absent"))
    assert refusal.value.returncode == 2


def test_rest_takes_text_or_uploads(api, client, live):
    text = {"name": "notes/a", "text": "# A"}
    assert client.post(API, text, content_type="application/json").status_code == 401
    for bad in ({**text, "dryrun": True}, {"name": "a"}, [text]):
        assert api.post(API, bad, content_type="application/json").status_code == 400
    assert api.post(f"{API}?dry_run=true", text, content_type="application/json").json()["dry_run"]
    assert api.post(API, text, content_type="application/json").json()["added"] == 1
    uploads = [SimpleUploadedFile("b.md", b"# B"), SimpleUploadedFile("c.zip", zipped({"top/in/c.md": "# C"}))]
    assert api.post(API, {"files": uploads}).json()["added"] == 2
    assert {live.get(card_id).status for card_id in ("notes/a", "b", "in/c")} == {"draft"}


def test_the_page_works_without_scripts_and_shows_names_as_text(signed_in, live):
    page = signed_in.post("/ingest/", {"files": SimpleUploadedFile("x.zip", zipped({"<i>a.md": "# A"}))}).text
    assert "1 added" in page
    assert "&lt;i&gt;a.md" in page
    assert "<i>a" not in page
    assert signed_in.post("/ingest/").status_code == 400


@pytest.mark.parametrize("path", ["learned/ascend950/softmax.md", "hosts/10.2.3.4/notes.md"])
def test_an_engineer_cannot_take_a_runs_place_or_leave_a_private_path(library, path):
    report = hand_in(library, {path: card("Mine")}, ENGINEER)
    assert (report.refused, library.snapshot().by_id) == (1, {})
    assert "10.2.3.4" not in str(report)


@pytest.mark.parametrize(("author", "kept"), [("some/model", "some/model"), ("process:opwright", "")])
def test_an_engineers_change_keeps_the_cards_author_and_cannot_name_another(library, author, kept):
    hand_in(library, {"a.md": card("A", generated="{by: some/model}")})
    (item,) = hand_in(library, {"a.md": card("A", "Better.", generated=f"{{by: '{author}'}}")}, ENGINEER).files
    assert (item.outcome, library.get(item.id).generated_by) == ("proposed", kept)


def test_a_report_does_not_repeat_a_private_value_that_it_warns_of(library):
    (item,) = hand_in(library, {"a.md": card("A", status="/home/mei")}, ENGINEER).files
    assert "'REDACTED_HOME_1' counts as a draft" in item.cause


def test_an_engineer_cannot_claim_a_review_through_a_merge_key(library):
    text = "---\nbase: &base {verified: {by: 'human:curator'}}\n<<: *base\n---\nText.\n"
    assert hand_in(library, {"a.md": text}, ENGINEER).refused == 1
