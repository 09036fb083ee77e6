"""Chooses the old runs that nobody would miss, and removes them."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from django.conf import settings
from django.db import transaction
from django.db.models import Q, QuerySet

from generator import workflow
from knowledge_base.learning.learn import receipt_of
from knowledge_base.library import live_library
from webapp.batches.models import Batch, Entry
from webapp.fleet.models import Lease
from webapp.reviews.models import Comment, Decision, Review, in_state
from webapp.runs.models import UNFINISHED, Run

PRUNED = ".pruned-"
_LINK = re.compile(rb"/runs/(\d{1,18})\b")
_RUNS_AT_ONCE = 100  # Other writers wait for each such transaction.


class Rule(NamedTuple):
    before: datetime
    unreviewed: bool  # whether a passed run that nobody has looked at may go

    def old(self) -> QuerySet[Run]:
        return Run.objects.filter(updated__lt=self.before)

    def reasons_to_keep(self) -> dict[str, Q]:
        commented, decided = Comment.objects.values("run"), Decision.objects.values("run")
        reviews = Review.objects.values("run")
        lately = Q(pk__in=commented.filter(created__gte=self.before)) | Q(
            pk__in=decided.filter(created__gte=self.before)
        )
        discussed = (Q(pk__in=commented) | Q(pk__in=reviews)) & ~Q(pk__in=reviews.filter(outcome="rejected"))
        return {
            "unfinished": Q(status__in=UNFINISHED) | Q(pk__in=Lease.objects.filter(ended=None).values("run")),
            "archived": Q(archived_task__isnull=False),
            "under review": lately | discussed,
            **({} if self.unreviewed else {"passed and waiting for review": in_state("waiting")}),
        }


class Plan(NamedTuple):
    runs: set[int]
    kept: dict[str, int]  # how many old runs stay, by the first reason that applies


def plan(rule: Rule) -> Plan:
    runs, kept = _ids(rule.old()), {}
    spared = {reason: _ids(rule.old().filter(test)) for reason, test in rule.reasons_to_keep().items()}
    for reason, ids in (spared | {"cited by a card": set(_cited())}).items():
        kept[reason] = len(runs & ids)
        runs -= ids
    needed = _needed_by_others(runs)
    kept["the parent of a run that stays, or in a batch with one"] = len(needed)
    return Plan(runs - needed, {reason: count for reason, count in kept.items() if count})


def remove(rule: Rule, runs: Collection[int]) -> set[int]:
    """Returns those that it removed. Newest first, so that a run's children have gone before it."""
    ordered, removed = sorted(runs, reverse=True), set()
    for start in range(0, len(ordered), _RUNS_AT_ONCE):
        gone = _delete_rows(rule, ordered[start : start + _RUNS_AT_ONCE])
        _delete_files(gone)
        removed |= gone
    return removed


def _ids(runs: QuerySet[Run]) -> set[int]:
    return set(runs.values_list("pk", flat=True))


def _cited() -> Iterator[int]:
    for segment, live in live_library().synchronise().parts:
        for place in live.nonzero()[0].tolist():
            yield from map(int, _LINK.findall(segment.text(place, place)))


def _needed_by_others(going: set[int]) -> set[int]:
    """A run that stays keeps its ancestors, and its whole batch, whose table would otherwise be wrong."""
    parents = dict(Run.objects.exclude(parent=None).values_list("pk", "parent"))
    batch_of = dict(Entry.objects.exclude(run=None).values_list("run", "batch"))
    members = defaultdict(list)
    for run_id, batch in batch_of.items():
        members[batch].append(run_id)
    staying, needed = list((parents.keys() | batch_of.keys()) - going), set()
    while staying:
        run_id = staying.pop()
        related = [parents.get(run_id), *members.pop(batch_of.get(run_id, 0), [])]
        found = {other for other in related if other in going and other not in needed}
        needed |= found
        staying += found
    return needed


@transaction.atomic
def _delete_rows(rule: Rule, chosen: list[int]) -> set[int]:
    """Since the plan was made, one may have been resumed, commented on, accepted or edited."""
    runs = Run.objects.filter(pk__in=chosen)
    going = _ids(runs.select_for_update().filter(updated__lt=rule.before))
    for test in rule.reasons_to_keep().values():
        going -= _ids(runs.filter(test))
    for child, parent in Run.objects.filter(parent__in=chosen).order_by("-pk").values_list("pk", "parent"):
        if child not in going:
            going.discard(parent)
    batches = list(Entry.objects.filter(run__in=going).values_list("batch", flat=True).distinct())
    Run.objects.filter(pk__in=going).delete()
    Batch.objects.filter(pk__in=batches).exclude(entries__run__isnull=False).delete()
    return going


def _delete_files(runs: set[int]) -> None:
    """Renamed first, so that the next prune finishes what an interrupted one began."""
    folder = settings.OPWRIGHT_HOME / "runs"
    for run_id in runs:
        with suppress(FileNotFoundError):
            (folder / str(run_id)).rename(folder / f"{PRUNED}{run_id}")
    for run_id in runs:
        workflow.remove_tree(folder / f"{PRUNED}{run_id}")
        receipt_of(live_library(), str(run_id)).unlink(missing_ok=True)
