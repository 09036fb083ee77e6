import pytest
from msgspec.structs import replace

from knowledge_base.errors import BrokenCardError, NoSuchCardError
from knowledge_base.library import problems
from knowledge_base.sections import section

CLEAN = """\
---
type: Runbook
title: Vector core fault
tags: ["507035", "no", "0x10"]
platforms: ["950"]
---
Shrink the tile.
"""


def read(library, content, card_id="card"):
    (library.bundle.root / f"{card_id}.md").write_bytes(content if isinstance(content, bytes) else content.encode())
    return library.get(card_id)


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n"),
        "\ufeff" + CLEAN,
        "\n \n" + CLEAN,
        CLEAN.replace("---\n", "--- \n"),
        CLEAN.replace('"', ""),
        CLEAN.replace('["507035", "no", "0x10"]', "507035, no，0x10"),
        CLEAN.replace('["950"]', "950"),
        CLEAN.replace("type:", "status: Active\nverified:\nowner: {since: 2026-13-45}\ntype:"),
    ],
)
def test_a_card_reads_the_same_however_it_was_saved(library, saved):
    card = read(library, saved, "尾块 处理")
    assert card.tags == ["507035", "no", "0x10"]
    assert replace(card, text="") == replace(read(library, CLEAN, "尾块 处理"), text="")


def test_plain_markdown_takes_its_title_from_its_heading(library):
    assert read(library, "```sh\n# a comment\n```\n# Real title\n").title == "Real title"


@pytest.mark.parametrize(
    ("verified", "trust"),
    [
        ("[]", "unverified"),
        ("true", "unverified"),
        ("[{by: 'process:ci'}]", "machine-confirmed"),
        ("{by: 'human:curator'}", "human-reviewed"),
        ("[{by: 'process:ci'}, {by: 'human:curator'}]", "human-reviewed"),
    ],
)
def test_trust_follows_from_who_verified(library, verified, trust):
    assert read(library, f"---\ntype: Guide\nverified: {verified}\n---\n").trust == trust


BROKEN = {
    "line 4": "\n---\ntype: Guide\ntitle: one: two\n---\n",
    "'tags' appears twice": "---\ntags: a\ntags: b\n---\n",
    "no closing": "---\ntype: Guide\n",
    "key: value": "---\n- a list\n---\n",
    "control characters": "---\ntitle: \x01\n---\n",
    "not UTF-8": "# 尾块".encode("gbk"),
    "larger than 1 MiB": "x" * (2**20 + 1),
    "longer than 65,536": f"---\ntitle: {'x' * 70_000}\n---\n",
    "nested more than": f"---\ntags: {'[' * 100}\n---\n",
    "aliases": "---\na0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(9)) + "---\n",
}


@pytest.mark.parametrize("cause", BROKEN)
def test_a_broken_card_is_named_with_its_cause_and_spoils_no_other(library, cause):
    read(library, CLEAN, "good")
    with pytest.raises(BrokenCardError, match=f"^bad.md: .*{cause}") as raised:
        read(library, BROKEN[cause], "bad")
    assert problems(library.snapshot()) == [str(raised.value)]
    assert [entry.id for entry in library.snapshot().entries.values() if entry.in_use] == ["good"]


@pytest.mark.parametrize(
    "card_id", ["../secret", "a/../../secret", "link", "door/secret", "index", "", "a\0", "x" * 300]
)
def test_no_id_leads_out_of_the_bundle(library, card_id):
    secret = library.folder / "secret.md"
    secret.write_text(CLEAN)
    (library.bundle.root / "link.md").symlink_to(secret)
    (library.bundle.root / "door").symlink_to(library.folder)
    with pytest.raises(NoSuchCardError):
        library.get(card_id)
    with pytest.raises(NoSuchCardError):
        library.bundle.write(card_id, "changed")
    assert secret.read_text() == CLEAN
    assert not library.snapshot().entries


def test_a_section_runs_to_the_next_heading_of_its_level():
    fix = "Do this.\n```python\n# not a heading\n```\n### Detail\nAnd this."
    assert section(f"## Cause\nWhy.\n## Fix\n{fix}\n## Other\nNo.", "fix") == fix
