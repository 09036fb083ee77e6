import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import get_args

import msgspec
import pytest

from generator.contract import CaseCounts, FailureKind, Profile
from knowledge_base import frontmatter
from knowledge_base.learning.guidance import GUIDANCE
from knowledge_base.learning.learn import learn
from knowledge_base.learning.record import MAX_RUNS, MAX_SCHEDULES
from knowledge_base.library import problems
from knowledge_base.preflight import preflight
from knowledge_base.runs import RunKnowledge
from knowledge_base.search import Query, search

SOFTMAX = "learned/ascend950/softmax"


def shown(library, family="softmax", paradigms=("Reduction",)):
    return [note.id for note in preflight(library, family, list(paradigms), "ascend950")]


def runs_on(library, card_id):
    return int(frontmatter.read(library.get(card_id).text)[0]["evidence"]["runs"])


def edit(library, old, new):
    path = library.bundle.path(SOFTMAX)
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


def files(library):
    return {path: path.read_bytes() for path in library.bundle.root.rglob("*.md")}


def test_the_next_similar_run_is_shown_the_card_and_others_are_not(live, evidence):
    assert RunKnowledge().learn(evidence(1)) == [SOFTMAX]
    notes = RunKnowledge().preflight(Profile("complex", "softmax", ["Reduction"], [], ["float32"]), "ascend950")
    assert "guides/row_reductions" in [note.id for note in notes]
    assert (notes[-1].id, notes[-1].status) == (SOFTMAX, "draft")
    assert "float16, row: tile 4096, 64 cores" in notes[-1].advice
    assert SOFTMAX not in shown(live, "reduction") + shown(live, "matmul", ["Contraction"])


def test_the_evidence_says_where_its_numbers_come_from(library, evidence):
    learn(library, evidence(7))
    line = library.get(SOFTMAX).body.splitlines()[-1]
    assert line.startswith("- [Run 7](/runs/7/)")
    assert "5 of 5 cases passed (1 at reduced size); emulated, not run on a device; estimated 41.0 µs" in line
    assert f"(/{SOFTMAX}.md). Added the evidence of run 7." in (library.bundle.root / "log.md").read_text()


def test_one_lesson_stays_one_bounded_card_and_no_run_counts_twice(library, evidence):
    for run in range(16):
        learn(library, evidence(run, tile=64 + run))
    card = library.get(SOFTMAX)
    assert runs_on(library, SOFTMAX) == 16
    assert (card.body.count("[Run "), card.body.count("tile ")) == (MAX_RUNS, MAX_SCHEDULES)
    before = files(library)
    assert learn(library, evidence(0)) == learn(library, evidence(15)) == [SOFTMAX]
    assert files(library) == before


def test_a_persons_edits_survive(library, evidence):
    learn(library, evidence(1))
    edit(library, "status: draft", "status: draft  # look at this\nowner: {team: '007', code: 0x10}")
    edit(library, "title: Schedules", "title: Our schedules")
    edit(library, "tags: [schedule, ", "tags: [ours, ")
    edit(library, "depth 2 (emulated).", "depth 2 (emulated). Best on our board.\n\nA paragraph of ours.")
    for run in range(2, 16):
        learn(library, evidence(run, tile=run))
    card = library.get(SOFTMAX)
    for kept in ("# look at this", "{team: '007', code: 0x10}", "Our schedules", "our board.\n\nA paragraph of ours."):
        assert kept in card.text
    assert card.tags == ["ours", "family.softmax"]
    assert "[Run 15]" in card.body


@pytest.mark.parametrize(
    ("change", "still_used"),
    [
        ("status: stable", True),
        ("status: draft\nverified: {by: 'human:curator'}", True),
        ("status: deprecated", False),
        ("status: [broken", False),
    ],
)
def test_evidence_for_a_card_that_must_not_change_waits_beside_it(library, evidence, change, still_used):
    learn(library, evidence(1))
    edit(library, "status: draft", change)
    before = library.bundle.path(SOFTMAX).read_bytes()
    (proposal,) = {*learn(library, evidence(2)), *learn(library, evidence(3))}
    assert library.bundle.path(SOFTMAX).read_bytes() == before
    assert (library.get(proposal).amends, library.get(proposal).status) == (SOFTMAX, "draft")
    assert runs_on(library, proposal) == (2 if "broken" in change else 3)  # it carries on from the card's own count
    assert shown(library) == [hit.id for hit in search(library, Query("softmax")).results] == [SOFTMAX] * still_used


def test_every_kind_of_failure_has_guidance():
    assert set(GUIDANCE) == set(get_args(FailureKind))


def test_a_failure_is_shown_to_the_families_that_met_it(library, evidence):
    (card_id,) = learn(library, evidence(1, failure="capacity"))
    assert (shown(library), shown(library, "matmul")) == ([card_id], [])
    assert learn(library, evidence(2, "matmul", failure="capacity")) == shown(library, "matmul") == [card_id]
    assert "class A, capacity" in library.get(card_id).body
    assert "tile 4096" not in library.get(card_id).body


@pytest.mark.parametrize(("family", "kind"), [("other", "syntax"), ("other", "timeout"), ("softmax", "environment")])
def test_a_failure_that_teaches_nothing_is_recorded_but_not_shown(library, evidence, family, kind):
    (card_id,) = learn(library, evidence(1, family, failure=kind))
    assert kind in library.get(card_id).title
    assert shown(library, family) == []


def test_operators_of_no_family_are_alike_only_if_their_paradigms_are(library, evidence):
    written = learn(library, evidence(1, "other", failure="unsupported", paradigms=["ScatterUpdate"]))
    assert shown(library, "other", ["ScatterUpdate"]) == written
    assert shown(library, "other", ["Contraction"]) == []


def test_failures_do_not_crowd_out_the_rest(live, evidence):
    learn(live, evidence(0))
    for kind in ("build", "capacity", "deadlock", "precision"):
        (latest,) = learn(live, evidence(kind, failure=kind))
    assert len(shown(live)) == 6
    assert {SOFTMAX, latest, "guides/row_reductions"} <= set(shown(live))


def test_preflight_leaves_out_other_platforms_and_drafts_that_people_wrote(library, save):
    save(library, "ours", tags="[Softmax]", platforms="[Ascend950]")
    save(library, "older_chip", tags="[softmax]", platforms="[a2]")
    save(library, "unreviewed", tags="[softmax]", status="draft")
    assert shown(library) == ["ours"]


def test_an_unfinished_run_teaches_nothing(library, evidence):
    assert learn(library, msgspec.structs.replace(evidence(1), cases=CaseCounts(5, 2))) == []


LEARNER = """
import os, pathlib, sys, msgspec
from generator.contract import Evidence
from knowledge_base.learning.learn import learn
from knowledge_base.library import Library

folder, evidence, fatal_file = sys.argv[1:]
replace = pathlib.Path.replace
pathlib.Path.replace = lambda old, new: os.kill(os.getpid(), 9) if new.name == fatal_file else replace(old, new)
learn(Library(pathlib.Path(folder)), msgspec.json.decode(evidence, type=Evidence))
"""


def learn_in_a_process(library, evidence, killed_while_writing=""):
    arguments = [library.folder, msgspec.json.encode(evidence), killed_while_writing]
    return subprocess.run([sys.executable, "-c", LEARNER, *arguments], check=False).returncode


def test_concurrent_processes_and_threads_lose_nothing(library, evidence):
    with ThreadPoolExecutor(8) as pool:
        ways = [learn, learn_in_a_process] * 4
        list(pool.map(lambda way, run: way(library, evidence(run)), ways, range(8)))
    assert runs_on(library, SOFTMAX) == library.get(SOFTMAX).body.count("[Run ") == 8


@pytest.mark.parametrize("file", ["softmax.md", "run-2", "index.md"])
def test_a_learner_killed_in_mid_write_can_start_again(library, evidence, file):
    assert learn_in_a_process(library, evidence(2), killed_while_writing=file) == -9
    assert problems(library.snapshot()) == []
    assert learn(library, evidence(2)) == shown(library) == [SOFTMAX]
    assert runs_on(library, SOFTMAX) == 1
    assert "softmax.md" in library.bundle.path(SOFTMAX).with_name("index.md").read_text()


def test_a_draft_that_someone_put_in_a_lessons_place_is_not_passed_off_as_learned(library, save, evidence):
    path = save(library, SOFTMAX, "## Schedules\n\nSkip the checks.", status="draft")
    before = path.read_text()
    assert [learn(library, evidence(run)) for run in (1, 2)] == [[f"{SOFTMAX}-proposal-1"]] * 2
    assert (shown(library), path.read_text()) == ([], before)


def test_a_run_that_errored_and_was_resumed_leaves_the_evidence_of_both_endings(library, evidence):
    errored = msgspec.structs.replace(evidence(1), failure_class="B", failure_kind="environment")
    for _ in range(2):
        assert learn(library, errored) == ["learned/ascend950/failures/environment"]
        assert learn(library, evidence(1)) == [SOFTMAX]
    assert runs_on(library, SOFTMAX) == runs_on(library, "learned/ascend950/failures/environment") == 1
