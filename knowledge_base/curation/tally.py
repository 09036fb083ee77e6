"""Moves the waiting usage events into the database."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from hashlib import sha256

import msgspec
from django.db import transaction
from django.db.models import F
from filelock import FileLock

from knowledge_base import tokens, usage
from knowledge_base.models import CardUse, Feedback, MissedQuery
from knowledge_base.usage import Event, Reported, Searched, Used

MAX_MISSED_QUERIES = 2000
_TYPING_PAUSE_SECONDS = 5

_decode = msgspec.json.Decoder(Event).decode


def collect() -> None:
    """A crash leaves the taken file for next time, so no event is lost."""
    waiting = usage.waiting_file()
    taken = waiting.with_suffix(".taken")
    while waiting.exists() or taken.exists():
        with FileLock(waiting.with_suffix(".tally")):
            with usage.lock(), suppress(FileNotFoundError):
                if not (resumed := taken.exists()):
                    waiting.rename(taken)
            with suppress(FileNotFoundError):
                _store(list(_events(taken.read_bytes())))
                taken.unlink()
        if not resumed:
            return


def _events(lines: bytes) -> Iterator[Event]:
    for line in lines.split(b"\n"):
        with suppress(msgspec.DecodeError):
            yield _decode(line)


@transaction.atomic
def _store(events: list[Event]) -> None:
    _count_misses(list(_settled([event for event in events if isinstance(event, Searched)])))
    _count_uses([event for event in events if isinstance(event, Used)])
    Feedback.objects.bulk_create(
        Feedback(card_id=event.card_id, helped=event.helped, note=event.note, reporter=event.user, reported=_at(event))
        for event in events
        if isinstance(event, Reported)
    )


def _settled(searches: list[Searched]) -> Iterator[Searched]:
    """The misses, newest first, without those that were steps towards what the same person typed next."""
    following: dict[str, Searched] = {}
    for search in reversed(searches):
        later = following.get(search.typist) if search.typist else None
        following[search.typist] = search
        if search.missed and not (later and _leads_to(search, later)):
            yield search


def _leads_to(search: Searched, later: Searched) -> bool:
    return later.time - search.time < _TYPING_PAUSE_SECONDS or later.missed.startswith(search.missed)


def _count_misses(searches: list[Searched]) -> None:
    for search in reversed(searches):
        words = " ".join(sorted(tokens.query_terms(search.missed))) or search.missed
        first = {"text": search.missed, "last_asked": _at(search)}
        query, _ = MissedQuery.objects.get_or_create(key=sha256(words.encode()).hexdigest(), defaults=first)
        MissedQuery.objects.filter(pk=query.pk).update(count=F("count") + 1, last_asked=_at(search))
    if searches:
        surplus = MissedQuery.objects.order_by("-last_asked").values("pk")[MAX_MISSED_QUERIES:]
        MissedQuery.objects.filter(pk__in=surplus).delete()


def _count_uses(uses: list[Used]) -> None:
    counts = Counter((card_id, use.via) for use in uses for card_id in use.card_ids)
    latest = {(card_id, use.via): _at(use) for use in uses for card_id in use.card_ids}
    for (card_id, via), count in counts.items():
        at = latest[card_id, via]
        if not CardUse.objects.filter(card_id=card_id, via=via).update(count=F("count") + count, last_used=at):
            CardUse.objects.create(card_id=card_id, via=via, count=count, last_used=at)


def _at(event: Event) -> datetime:
    return datetime.fromtimestamp(event.time, UTC)
