"""Writing the bundle out in each dialect."""

import io
import zipfile

import pytest
import yaml

from knowledge_base import frontmatter
from knowledge_base.export.writing import DIALECTS, ExportError, Request, export_to
from knowledge_base.ingest import sources
from knowledge_base.ingest.batch import ingest
from knowledge_base.library import Library
from tests.knowledge.transfer import CURATOR, card, encoded, hand_in, tree

PINNED = f"https://github.com/example/kernels/blob/{'a' * 40}/tile.py"
BUNDLE = {
    "index.md": "# Ours\n\n* [Traps](traps/index.md) - What went wrong.\n",
    "log.md": "---\ntype: Log\n---\n\n## 2026-01-02\n\n- Began.",
    "traps/index.md": "* [Tails](tails.md) - Tails.\n",
    "traps/tails.md": card("'Tails'   # quoted", custom="{a: [0x10, no]}"),
    "tools/index.md": "* [Check](check.py)\n",
    "tools/check.py": b"\xff\r\n",
}
MIXED = {
    "traps/01-Tails.md": card(
        "Tail precision",
        "See [the\nnote](../笔记.md#top), [code](x.py) and ![plot](p.png). `[kept](x.py)`\n\n# One\n\n# Two",
        tags="[tilelang, 507015]",
        platforms="[ascend950]",
        sources=f"[{{resource: '{PINNED}'}}, {{resource: a meeting}}]",
        updated_at="2026-03-05",
        cost=3,
    ),
    "笔记.md": "# 笔记\n\nPlain.\n",
    "old.md": card("Old", status="superseded", replaced_by="traps/01-Tails", platforms="a2"),
    "gone.md": card("Gone", status="deprecated"),
    "traps/p.png": b"\x89PNG",
}


def exported(library, folder, dialect, under=""):
    done = export_to(library, folder, Request(dialect, under))
    return {path: content.decode(errors="replace") for path, content in tree(folder).items()}, done


def fields_of(text):
    return yaml.safe_load(frontmatter.split(text)[0])


def test_a_bundle_comes_back_byte_for_byte_beside_other_cards(library, tmp_path):
    hand_in(library, {"other.md": "# Other"})
    hand_in(library, BUNDLE, CURATOR._replace(into="team"))
    assert export_to(library, tmp_path / "out", Request(under="team")).losses == []
    assert tree(tmp_path / "out") == {path: encoded(content) for path, content in BUNDLE.items()}


def test_the_root_listing_and_log_only_gain_lines(library, tmp_path):
    hand_in(library, {**BUNDLE, "other.md": "# Other"})
    files, _ = exported(library, tmp_path / "out", "okf")
    assert files["index.md"] == BUNDLE["index.md"] + "\n* [Other](other.md) - Other\n"
    assert set(BUNDLE["log.md"].split("\n")) < set(files["log.md"].split("\n"))


def test_okf_gains_a_type_and_its_own_spellings(library, tmp_path):
    v1 = card("A", status="active", tags="a, b", sources="[{url: 'https://example.com'}]")
    hand_in(library, {"a.md": v1, "b.md": "# B\n", "c/SKILL.md": "---\nname: c\n---\nC\n"})
    files, _ = exported(library, tmp_path / "out", "okf")
    assert (files["b.md"], files["c/SKILL.md"]) == (
        "---\ntype: Note\n---\n# B\n",
        "---\ntype: Skill\nname: c\n---\nC\n",
    )
    fields = fields_of(files["a.md"])
    assert (fields["status"], fields["original_status"], fields["tags"]) == ("stable", "active", ["a", "b"])
    assert fields["sources"][0]["resource"] == "https://example.com"


def test_okf_v1_moves_cards_and_keeps_their_keys(library, tmp_path):
    hand_in(library, MIXED)
    files, _ = exported(library, tmp_path / "out", "okf.v1")
    text = files["runbooks/field_notes/tails.md"]
    fields = fields_of(text)
    assert (fields["schema_version"], fields["kind"], fields["cost"]) == ("okf.v1", "implementation_trap", 3)
    assert f"resource: {PINNED}\nsources:\n  - url: {PINNED}\n    role: primary\n" in text
    assert fields["original_sources"][1] == {"resource": "a meeting"}
    (note,) = [path for path in files if path.startswith("runbooks/guides/card__")]
    assert (
        f"[the\nnote](../{note.removeprefix('runbooks/')}#top), code (`x.py`) and plot (`p.png`). `[kept](x.py)`"
        in text
    )
    assert fields_of(files["runbooks/field_notes/old.md"])["replaced_by"] == "runbooks/field_notes/tails.md"
    assert "traps/p.png: left out" in files["NOT-EXPORTED.txt"]


def test_the_cannbot_profile_names_what_it_cannot_hold_and_claims_nothing_new(library, tmp_path):
    hand_in(library, MIXED)
    files, done = exported(library, tmp_path / "out", "cannbot")
    text = files["knowledge/ops/tilelang/runbooks/precision/tails.md"]
    assert fields_of(text) == {
        "type": "Runbook",
        "title": "Tail precision",
        "description": "Tail precision",
        "tags": ["task.debugging", "topic.precision"],
        "status": "stable",
        "sources": [{"resource": PINNED}],
        "created_at": "2026-03-05T00:00:00Z",
        "updated_at": "2026-03-05T00:00:00Z",
        "platforms": ["950"],
    }
    assert text.count("\n# ") == 1
    assert files["knowledge/index.md"].startswith('---\nokf_version: "0.2"\n---\n')
    assert (
        "- [Tail precision](tails.md)：Tail precision\n" in files["knowledge/ops/tilelang/runbooks/precision/index.md"]
    )
    losses = {loss.path: loss.what for loss in done.losses}
    assert losses["traps/01-Tails.md"].startswith("keys cost; tags tilelang, 507015; sources a meeting")
    assert "it is a draft there" in losses["笔记.md"]
    assert losses["gone.md"].startswith("left out: it is retired")


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_bundle_in_a_dialect_goes_out_in_that_dialect_unchanged(library, tmp_path, dialect):
    hand_in(library, MIXED)
    first, _ = exported(library, tmp_path / "first", dialect)
    export_to(library, tmp_path / "first.zip", Request(dialect))
    other = Library(tmp_path / "other")
    assert ingest(other, sources.from_path(tmp_path / "first.zip"), CURATOR).refused == 0
    second, _ = exported(other, tmp_path / "second", dialect)
    assert {path for path in first | second if first.get(path) != second.get(path)} <= {"NOT-EXPORTED.txt", "log.md"}


def test_nothing_of_the_users_is_overwritten(library, tmp_path):
    hand_in(library, {"a.md": "# A"})
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/a.zip").write_text("mine")
    for target in (tmp_path / "mine", tmp_path / "mine/a.zip", tmp_path / "mine/a.zip/x", library.bundle.root / "copy"):
        with pytest.raises(ExportError):
            export_to(library, target, Request())
    assert tree(tmp_path / "mine") == {"a.zip": b"mine"}
    (tmp_path / "empty").mkdir()
    assert set(exported(library, tmp_path / "empty", "okf")[0]) == {"a.md", "index.md", "log.md"}


def test_rest_answers_with_a_zip(api, client, live):
    address = "/api/v1/knowledge/export/"
    hand_in(live, {"team/a.md": "# A"})
    archive = zipfile.ZipFile(io.BytesIO(api.get(address, {"under": "team"}).getvalue()))
    assert sorted(archive.namelist()) == ["bundle/a.md", "bundle/index.md"]
    assert [api.get(address, bad).status_code for bad in ({"under": ".."}, {"dialect": "x"})] == [400, 400]
    assert client.get(address).status_code == 401
