"""The order in which queued runs get devices: single runs as they came, then batches, whose owners take turns."""

from typing import Any

from django.db.models import Max, Min, Q, QuerySet

from webapp.runs.models import Run


def queued() -> QuerySet[Run]:
    return Run.objects.filter(status="queued").order_by("turn", "id")


def next_turn(owner: Any) -> int:
    """After this owner's other batch runs, and level with the front of everybody else's."""
    turns = queued().filter(turn__gt=0).aggregate(front=Min("turn"), own=Max("turn", filter=Q(owner=owner)))
    return turns["own"] + 1 if turns["own"] else turns["front"] or 1
