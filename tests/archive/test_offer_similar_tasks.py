from dataclasses import replace

import pytest

from generator import workflow
from generator.contract import Profile, SimilarTask
from tests.archive.folders import LOOKUP, hand_in, model
from tests.workflow.conftest import Notebook, new_run  # noqa: F401
from webapp.archive.accepting import archive_run
from webapp.archive.knowledge import KnowledgeWithArchive
from webapp.archive.models import ArchivedTask
from webapp.archive.similarity import similar_tasks

NORM = ["Elementwise", "Reduction", "NumericalStable", "FusedComposite"]
FUSED = ["Elementwise", "FusedComposite"]


def offered(family, paradigms, *operators):
    return similar_tasks(Profile("complex", family, paradigms, list(operators), ["bfloat16"]), "ascend950")


def test_tasks_are_offered_for_what_they_compute_and_not_for_their_names(curator, three):
    hand_in(curator, {"rms_norm": LOOKUP | {"trace.md": "mean rsqrt normalization"}})
    [task] = offered("normalization", NORM, "pow", "mean", "add", "rsqrt", "mul")
    assert (task.name, task.verified_on, task.operators) == ("4_RowNorm", None, ["mean", "add", "rsqrt", "mul"])
    assert (task.family, task.paradigms, task.dtypes, task.target) == ("normalization", NORM, ["bfloat16"], None)
    assert [task.name for task in offered("normalization", NORM[1:], "layer_norm")] == ["4_RowNorm"]
    assert [task.name for task in offered("matmul", ["Contraction"], "addmm")] == ["attention"]


def test_nothing_is_offered_when_nothing_is_similar(curator):
    assert offered("elementwise", FUSED, "silu", "mul") == []
    hand_in(curator, {"gate": {"model.py": model("return x.silu() * y")}, "empty": {"model.py": ""}})
    assert len(offered("elementwise", FUSED, "silu", "mul")) == 1
    assert offered("elementwise", FUSED, "sin", "mul") == offered("other", [], "sort") == offered("other", []) == []


def test_a_verified_task_comes_before_its_imported_twin_until_it_is_withdrawn(curator, make_run, user):
    profile = Profile("complex", "elementwise", ["Elementwise"], ["relu"], [])
    accepted = archive_run(make_run("ours", profile=profile), user)
    hand_in(curator, {"theirs": {"model.py": model("return x.relu()"), "kernel/build.sh": "dav-3510"}})
    assert [task.name for task in similar_tasks(profile, "ascend950")] == ["ours", "theirs"]
    ArchivedTask.objects.get(pk=accepted.pk).withdraw("curator", "Slow.")
    assert [task.name for task in similar_tasks(profile, "ascend950")] == ["theirs"]


class Archive(Notebook):
    def similar_tasks(self, profile, target):
        return [SimilarTask("gate-1", "gate", 0.6, None, profile.operators[:1], None, [], [], target)]


class BrokenArchive(Notebook):
    def similar_tasks(self, profile, target):
        raise OSError("no archive")


@pytest.mark.parametrize(
    ("archive", "use_knowledge", "ids", "in_trace"),
    [
        (Archive, True, ["gate-1"], "imported, not verified here. In common: operators relu; target ascend950"),
        (Archive, False, [], "none, as the run asked"),
        (BrokenArchive, True, [], "Similar past tasks"),
    ],
)
def test_phase_0_offers_them_unless_asked_not_to_and_never_fails_for_it(new_run, archive, use_knowledge, ids, in_trace):  # noqa: F811
    context = replace(new_run(use_knowledge=use_knowledge), knowledge=archive())
    assert workflow.run_phase(0, context).status == "passed"
    context.cancel.set()  # the trace is written all the same
    assert [task.id for task in workflow.run_all(context).similar_tasks] == ids
    assert in_trace in (context.folder / "task/trace.md").read_text()


def test_a_tasks_kernels_are_handed_over_whole_until_it_is_withdrawn(curator):
    relu = {"model.py": model("return x.relu()")}
    kernels = {"design/tile_level/relu.py": "# 内核\n", "design/tile_level/huge.py": "#\n" * 40_000}
    hand_in(curator, {"tiled": relu | kernels, "bare": relu})
    ids = ["absent", *ArchivedTask.objects.values_list("pk", flat=True)]
    [source] = KnowledgeWithArchive().task_sources(ids)
    assert source.files == relu | {"design/tile_level/relu.py": "# 内核\n"}
    ArchivedTask.objects.get(pk=source.id).withdraw("curator", "Slow.")
    assert KnowledgeWithArchive().task_sources(ids) == []
