"""Finds the batch that the command line last launched from a path, and decides which of its results still stand."""

import hashlib
from pathlib import Path
from typing import Any, Literal

from django.db.models import Q

from webapp.batches import launching
from webapp.batches.models import Batch
from webapp.batches.unpacking import Tree
from webapp.runs.models import UNFINISHED

Keep = Literal["nothing", "ended", "passed"]
KEPT = {"ended": ("passed", "failed"), "passed": ("passed",)}
CUT_SHORT = Q(run__status__in=(*UNFINISHED, "cancelled")) | Q(problem=launching.NOT_REACHED)


def launch_or_continue(user: Any, tree: Tree, path: Path, keep: Keep, options: dict[str, Any]) -> Batch:
    """A batch that ran to its end is continued only to keep its passes. Other options make another batch."""
    source = hashlib.sha256(repr((path.resolve(), sorted(options.items()))).encode()).hexdigest()
    last = Batch.objects.filter(source=source, owner=user).order_by("id").last()
    if last and keep == "nothing":
        launching.withdraw(last.entries.all())
    elif last and (keep == "passed" or last.entries.filter(CUT_SHORT).exists()):
        return launching.launch_batch(user, tree, into=last, kept=KEPT[keep], **options)
    return launching.launch_batch(user, tree, into=Batch(source=source), **options)
