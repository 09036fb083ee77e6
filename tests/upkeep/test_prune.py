"""What a prune removes, and all that it keeps."""

import os
from argparse import ArgumentParser
from datetime import timedelta

import pytest
from django.contrib.sessions.models import Session
from django.utils import timezone
from filelock import FileLock

from knowledge_base.library import live_library
from webapp.batches.models import Batch
from webapp.commands import prune as command
from webapp.fleet.models import Lease
from webapp.reviews import reviewing
from webapp.reviews.models import Comment, Decision
from webapp.runs import control
from webapp.runs.models import Run
from webapp.upkeep import prune


def ago(days):
    return timezone.now() - timedelta(days)


def age_everything():
    Run.objects.update(updated=ago(100))
    for model in (Comment, Decision):
        model.objects.update(created=ago(100))


def names():
    return sorted(Run.objects.values_list("name", flat=True))


@pytest.fixture
def run_prune(home, capsys, monkeypatch):
    monkeypatch.setenv("OPWRIGHT_HOME", str(home))
    monkeypatch.setattr(command, "set_up_existing", lambda: None)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    command.add_arguments(parser := ArgumentParser())

    def run(*arguments):
        assert command.run(parser.parse_args(arguments)) == 0
        return capsys.readouterr().out

    return run


def test_only_old_runs_that_nothing_needs_are_removed(home, make_run, user, run_prune):
    failed = ["failed", "grandparent", "parent", "cited", "discussed", "sibling", "batched", "in_old_batch", "leased"]
    runs = {name: make_run(name, "failed") for name in failed}
    runs |= {name: make_run(name) for name in ("archived", "rejected", "rejected_lately", "unreviewed")}
    make_run("queued", "queued")
    reviewing.decide(runs["archived"], user, "accepted")
    reviewing.decide(runs["rejected"], user, "rejected", "Slow.")
    reviewing.comment(runs["discussed"], user, "Why?")
    Lease.objects.create(run=runs["leased"], device="npu")
    for child, parent in [("archived", "parent"), ("parent", "grandparent"), ("batched", "archived")]:
        Run.objects.filter(name=child).update(parent=runs[parent])
    for batch_name, members in [("needed", ["sibling", "cited"]), ("old", ["batched", "in_old_batch"])]:
        batch = Batch.objects.create(name=batch_name, owner=user)
        for name in members:
            batch.entries.create(path=name, run=runs[name])
    (live_library().bundle.root / "note.md").write_text(f"# Note\n\nSee [the run](/runs/{runs['cited'].pk}/).\n")
    age_everything()
    reviewing.decide(runs["rejected_lately"], user, "rejected", "Slow.")
    make_run("recent", "failed")
    everything = names()

    shown = run_prune("--older-than", "90")
    assert "4 runs" in shown and "1 cited by a card" in shown and "Nothing was removed" in shown
    assert names() == everything
    run_prune("--older-than", "90d", "--yes")
    assert set(everything) - set(names()) == {"failed", "rejected", "batched", "in_old_batch"}
    assert [batch.name for batch in Batch.objects.all()] == ["needed"]
    run_prune("--older-than", "90", "--unreviewed", "--yes")
    assert len(names()) == len(everything) - 5 and "unreviewed" not in names()
    assert set((home / "runs").iterdir()) == {run.folder for run in Run.objects.all()}


def test_a_run_that_is_taken_up_after_the_plan_stays(make_run, user):
    resumed, commented, edited, left = (make_run(status="cancelled") for _ in range(4))
    age_everything()
    rule = prune.Rule(ago(90), unreviewed=False)
    plan = prune.plan(rule)
    control.resume(resumed, user)
    reviewing.comment(commented, user, "Wait.")
    Run.objects.filter(pk=make_run().pk).update(parent=edited)
    assert len(plan.runs) == 4 and prune.remove(rule, plan.runs) == {left.pk}


def test_an_id_is_not_given_out_again(make_run, run_prune):
    last = make_run(status="failed").pk
    run_prune("--older-than", "0", "--yes")
    assert names() == [] and make_run().pk > last


def test_leftovers_go_unless_they_may_be_in_use(home, make_run, run_prune):
    Lease.objects.create(run=make_run(status="running"), device="npu", started=ago(3))
    ages = {"cache/k/old.so": 9, "cache/k/building.so": 9, "cache/k/taken.so": 2}
    ages |= {"runs/.new-old/a": 2, "runs/.new-now/a": 0, "runs/.pruned-7/a": 0, "archive/tasks/.new-old/a": 2}
    for name, days in ages.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).touch()
        for path in (home / name, (home / name).parent):
            os.utime(path, (ago(days).timestamp(),) * 2)
    Session.objects.bulk_create([Session("expired", "", ago(1)), Session("current", "", ago(-1))])
    with FileLock(home / "cache/k/building.lock"):
        run_prune("--older-than", "0", "--yes")
    left = [name for name in ages if (home / name).exists()]
    assert left == ["cache/k/building.so", "cache/k/taken.so", "runs/.new-now/a"]
    assert [session.pk for session in Session.objects.all()] == ["current"]


@pytest.mark.parametrize("arguments", [[], ["--older-than=-1"], ["--older-than=3m"], ["--older-than=99999999999"]])
def test_it_needs_an_age_in_days(run_prune, arguments):
    with pytest.raises(SystemExit, match="2"):
        run_prune("--yes", *arguments)
