"""What the recorded use says: which cards are read, which do not help, and what is asked for in vain."""

from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any, NamedTuple

from django.db.models import Count, F, Max, Q, QuerySet, Sum, Window
from django.db.models.functions import RowNumber

from knowledge_base.catalog import Entry
from knowledge_base.curation import tally
from knowledge_base.models import CardUse, Feedback, MissedQuery

_LISTED = 10
_NOTES = 3
_YES, _NO = Count("pk", filter=Q(helped=True)), Count("pk", filter=Q(helped=False))


class Use(NamedTuple):
    times: int
    helped: int
    unhelpful: int


def use_of(card_id: str) -> Use:
    tally.collect(patient=True)
    reports = Feedback.objects.filter(card_id=card_id).aggregate(yes=_YES, no=_NO)
    times = CardUse.objects.filter(card_id=card_id).aggregate(times=Sum("count", default=0))["times"]
    return Use(times, reports["yes"], reports["no"])


def missed_queries(dismissed: bool = False) -> QuerySet[MissedQuery]:
    tally.collect()
    return MissedQuery.objects.filter(dismissed=dismissed).order_by("-count", "-last_asked")


def dismiss(numbers: Iterable[int], dismissed: bool = True) -> int:
    return MissedQuery.objects.filter(pk__in=list(numbers)).update(dismissed=dismissed)


def most_used() -> QuerySet[CardUse, Any]:
    tally.collect()
    counts = CardUse.objects.values("card_id").annotate(
        times=Sum("count"), by_people=Sum("count", filter=Q(via="page"), default=0), last=Max("last_used")
    )
    return counts.annotate(by_others=F("times") - F("by_people")).order_by("-times", "card_id")


def least_helpful(entries: Mapping[str, Entry]) -> list[dict[str, Any]]:
    """The cards in use with reports against them, by how far those outnumber the rest, with the latest such notes."""
    tally.collect()
    counts = Feedback.objects.values("card_id").annotate(yes=_YES, no=_NO).filter(no__gt=0)
    worst = counts.order_by(F("yes") - F("no"), "-no", "card_id")
    in_use = (row for row in worst if row["card_id"] in entries and entries[row["card_id"]].in_use)
    place = Window(RowNumber(), partition_by="card_id", order_by="-reported")
    complaints = Feedback.objects.filter(helped=False).exclude(note="").annotate(place=place).order_by("-reported")
    listed = list(islice(in_use, _LISTED))
    notes = list(complaints.filter(card_id__in=[row["card_id"] for row in listed], place__lte=_NOTES))
    return [{**row, "notes": [note for note in notes if note.card_id == row["card_id"]]} for row in listed]
