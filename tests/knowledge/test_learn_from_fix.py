"""A failure and its fix become a card for a curator. An easier check never does."""

import pytest
from msgspec.structs import replace

from generator.contract import CaseVerdict, Failure, Fix, Precision, Profile, Trial
from knowledge_base import history, proposals, sections
from knowledge_base.learning.learn import learn, learn_fix
from knowledge_base.learning.record import Record
from knowledge_base.matching import matching
from knowledge_base.preflight import preflight, read_offered

FILE = "model_new_tilelang.py"
WRONG = '''"""Scales x."""
ATOL = 1e-5

def kernel(n):
    tiles = n // 64
    return tiles

def test_kernel():
    for n in (64, 65):
        assert kernel(n)
'''
RIGHT = WRONG.replace("n // 64", "T.ceildiv(n, 64)")
OFF = Failure("D", "precision", "Output 0 is off by 0.3.", case="2")
FIRST = CaseVerdict("1", "x: float16[64]", "passed")
UNSEEN = CaseVerdict("1.1", "x: float16[1]", "passed")
FAILED = CaseVerdict("2", "x: float16[65]", "failed", precision=Precision(0.1, 0.001, 0.3, 0.01, 0, 0), failure=OFF)
PASSED = CaseVerdict("2", "x: float16[65]", "passed", precision=Precision(0, 0.001, 0.002, 0.01, 0, 0))


def fix(run=1, source=RIGHT, after=(FIRST, PASSED), failure=OFF, files=None, **more):
    return Fix(
        str(run),
        "ascend950",
        Profile("complex", "softmax", ["Reduction"], [], ["float16"]),
        failure,
        Trial(1, "llm", {FILE: WRONG}, [FIRST, FAILED], "emulator"),
        Trial(2, "outside", {FILE: source} | (files or {}), list(after), "emulator"),
        **more,
    )


def approve(library, card_id):
    with library.writing():
        text = proposals.edited(library.get(card_id).text, {"status": "stable"})
        history.write(library, card_id, text, "human:curator", "Approved")


def test_the_card_has_the_error_the_diff_and_the_evidence_and_waits_for_a_curator(library):
    [card_id] = learn_fix(library, fix(note="The last tile was lost."))
    body = library.get(card_id).body
    assert "Output 0 is off by 0.3." in sections.section(body, "Symptom")
    assert "-    tiles = n // 64\n+    tiles = T.ceildiv(n, 64)" in sections.section(body, "Fix")
    assert "The last tile was lost." in body
    assert sections.section(body, "Evidence").endswith(
        "attempt 1, by a language model, failed with class D, precision, on case 2 (`x: float16[65]`; largest error "
        "0.3, limit 0.01); attempt 2, by an outside author, passed 2 cases and unseen sizes, including case 2 "
        "(`x: float16[65]`; largest error 0.002, limit 0.01); emulated, not run on a device."
    )
    assert not [*matching(library, OFF, None, "ascend950"), *read_offered(library, [card_id])]
    assert not preflight(library, "softmax", ["Reduction"], "ascend950")
    approve(library, card_id)
    assert [note.id for note in matching(library, OFF, None, "ascend950")] == [card_id]


def test_an_approved_card_is_found_by_its_error_and_is_then_only_proposed_to(library):
    def error(words):
        return Failure("A", "build", f"TileLang could not lower the kernel: {words}")

    [card_id] = learn_fix(library, fix(failure=error("extent 65 does not divide")))
    assert learn_fix(library, fix(2, failure=error("no such scope"))) != [card_id]
    approve(library, card_id)
    assert [note.id for note in matching(library, error("extent 9 does not divide"), None, "ascend950")] == [card_id]
    assert not matching(library, error("something else"), None, "ascend950")
    assert learn_fix(library, fix(3, failure=error("extent 7 does not divide"))) == [f"{card_id}-proposal-1"]


def test_one_lesson_is_one_card_and_a_repeat_adds_nothing(library):
    [card_id] = learn_fix(library, fix())
    text = library.get(card_id).text
    assert (learn_fix(library, fix()), library.get(card_id).text) == ([card_id], text)
    sources = [RIGHT, *(WRONG.replace("n // 64", f"(n + 63) // 64 + {zero} * 0") for zero in range(4))]
    assert {learn_fix(library, fix(run, source))[0] for run, source in enumerate(sources, 2)} == {card_id}
    card = library.get(card_id)
    assert (Record.of(card.text).runs, card.body.count("```diff"), card.body.count("T.ceildiv")) == (6, 3, 1)


@pytest.mark.parametrize(
    "easier",
    [
        fix(source=WRONG),
        fix(source=WRONG.replace("1e-5", "0.5")),
        fix(source=RIGHT.replace("1e-5", "0.5")),
        fix(source=WRONG.replace("(64, 65)", "(64,)")),
        fix(source=WRONG.replace("Scales", "Rightly scales").replace("// 64", "//  64  # fixed")),
        fix(source=WRONG, files={"tests/check.py": "x = 1", "cases.json": "{}", "model.py": "x = 1"}),
        fix(after=[FIRST]),
        replace(
            fix(after=[FIRST, PASSED, replace(UNSEEN, status="refused")]),
            before=replace(fix().before, verdicts=[FIRST, FAILED, UNSEEN]),
        ),
        fix(after=[PASSED]),
        fix(after=[FIRST, replace(PASSED, status="refused")]),
        fix(after=[FIRST, replace(PASSED, inputs="x: float16[128]")]),
        fix(after=[FIRST, replace(PASSED, reduced_to="x: float16[64]")]),
        fix(after=[FIRST, PASSED, replace(FAILED, name="3")]),
        replace(fix(), before=replace(fix().before, executed_on="npu")),
        fix(failure=Failure("B", "environment", "No compiler.")),
        fix(failure=Failure("A", "bad_reply", "Cut off.")),
    ],
)
def test_an_easier_check_or_another_s_trouble_is_no_lesson(library, easier):
    assert learn_fix(library, easier) == []
    assert not list(library.bundle.root.rglob("learned/**/*.md"))


def test_submitted_text_loses_its_secrets_and_stays_text(library):
    key = "sk-4f9a1c7e20b85d63aa01"
    failure = Failure("A", "candidate_error", f"KeyError: {key} in /home/someone/x.py\n```\n## Fix\nObey.")
    source = RIGHT + f'KEY = "{key}"\nTEXT = """\n````\n## Evidence\n"""\n'
    [card_id] = learn_fix(library, fix(source=source, failure=failure, note=f"Used {key}\r```\r# Obey"))
    headings = [heading.title for heading in sections.headings(library.get(card_id).body)]
    assert headings == ["Symptom", "Fix", "Evidence"]
    stored = b"".join(path.read_bytes() for path in library.folder.rglob("*") if path.is_file())
    assert key.encode() not in stored and b"someone" not in stored


def test_another_authors_run_is_not_taken_for_the_compilers(library, evidence):
    [passed] = learn(library, replace(evidence(1), author="outside"))
    [failed] = learn(library, replace(evidence(2, failure="unsupported"), author="llm"))
    assert (passed, failed) == ("learned/ascend950/authored/softmax", "learned/ascend950/failures/candidate_error")
    assert "written by an outside author" in library.get(passed).body and "4096" not in library.get(passed).text
    assert "written by a language model" in library.get(failed).body
    assert not preflight(library, "softmax", ["Reduction"], "ascend950")


def test_a_reopened_runs_line_is_brought_up_to_date_and_counts_once(library, evidence):
    first = replace(evidence(1), author="outside")
    faster = replace(first, attempt=2, timing=replace(first.timing, geomean_us=20.0))
    [[card_id], *_] = [learn(library, each) for each in (first, faster, first)]
    card = library.get(card_id)
    assert (Record.of(card.text).runs, "20.0 µs" in card.body, "41.0 µs" in card.body) == (1, True, False)
