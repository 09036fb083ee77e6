import json

import pytest
from django.core.management import CommandError, call_command

CASES = [
    {"id": "first", "kind": "word", "query": "zebra", "relevant": ["zoo/a.md"]},
    {"id": "second", "kind": "word", "query": "zebra", "relevant": ["zoo/b"]},
    {"id": "lost", "kind": "typo", "query": "zerba", "relevant": ["zoo/gone"]},
    {"query": "okapi", "relevant": []},
]


@pytest.fixture
def run(live, save, tmp_path, capsys, db):
    save(live, "zoo/a", "zebra", title="Zebra")
    save(live, "zoo/b", "zebra")

    def run(content, *options):
        (tmp_path / "queries.jsonl").write_bytes(content)
        call_command("knowledge", "eval", str(tmp_path / "queries.jsonl"), *options)
        return capsys.readouterr().out

    return run


@pytest.mark.parametrize(("ending", "encoding"), [("\n", "utf-8"), ("\r\n\r\n", "utf-8-sig")])
def test_figures_overall_and_by_kind(run, ending, encoding):
    content = ending.join(map(json.dumps, CASES)).encode(encoding)
    report = json.loads(run(content, "-k", "1", "--json"))
    assert report["overall"] == {
        "answerable": 3,
        "hit_at_k": 0.333,
        "mrr_at_10": 0.5,
        "answerable_not_confident": 1,
        "unanswerable": 1,
        "unanswerable_not_confident": 1,
    }
    assert {kind: row["mrr_at_10"] for kind, row in report["by_kind"].items()} == {
        "word": 0.75,
        "typo": 0,
        "other": None,
    }
    assert report["unknown_cards"] == ["zoo/gone"]
    assert "Missed: lost\n" in run(content)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"\n", "has no queries"),
        (b'{"query": "a", "relevant": []}\n{"query": ', "line 2"),
        (b'{"query": "a"}', "missing required field `relevant`"),
        (b'{"query": "a", "relevant": "zoo/a"}', "Expected `array`"),
        ('{"query": "a", "relevant": []}'.encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(run, content, cause):
    with pytest.raises(CommandError, match=cause) as refusal:
        run(content)
    assert refusal.value.returncode == 2
