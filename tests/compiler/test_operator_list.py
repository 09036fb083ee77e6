from pathlib import Path

from generator.compiler.coverage import page


def test_the_docs_list_the_rules_as_they_are():
    written = (Path(__file__).parents[2] / "docs" / "operators.md").read_text(encoding="utf-8")
    assert written == page(), "run: python -m generator.compiler.coverage > docs/operators.md"
