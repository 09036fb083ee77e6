"""Moves the waiting usage events into the database."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path
from typing import Any

import msgspec
from django.db import transaction
from filelock import FileLock

from knowledge_base import tokens, usage
from knowledge_base.models import CardUse, Feedback, MissedQuery
from knowledge_base.usage import Event, Reported, Searched, Used

MAX_MISSED_QUERIES = 2000
_TYPING_SECONDS = 3
_THINKING_SECONDS = 30

_decode = msgspec.json.Decoder(Event).decode


def collect(patient: bool = False) -> None:
    """If `patient`, what someone may still be typing is left for next time."""
    waiting, taken = usage.waiting_file(), taken_file()
    with lock():
        _drain(taken, patient)  # left by a crash, or by a database that was not ready
        with usage.lock(), suppress(FileNotFoundError):
            waiting.rename(taken)
        _drain(taken, patient)


def taken_file() -> Path:
    return usage.waiting_file().with_suffix(".taken")


def lock() -> FileLock:
    """Held while events are on their way into the database."""
    return FileLock(usage.waiting_file().with_suffix(".tally"))


def _drain(taken: Path, patient: bool) -> None:
    if not taken.exists():
        return
    events = sorted(_events(taken.read_bytes()), key=lambda event: event.time)
    latest = {event.typist: event for event in events if isinstance(event, Searched) and event.typist}
    unsettled = [last for last in latest.values() if patient and time.time() - last.time < _THINKING_SECONDS]
    _store(events, unsettled)
    taken.unlink()
    for search in unsettled:
        usage.append(search)


def _events(lines: bytes) -> Iterator[Event]:
    for line in lines.split(b"\n"):
        with suppress(msgspec.DecodeError):
            yield _decode(line)


@transaction.atomic
def _store(events: list[Event], unsettled: list[Searched]) -> None:
    searches = [event for event in events if isinstance(event, Searched)]
    _count_misses([search for search in _settled(searches) if search not in unsettled])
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
    is_extended = later.missed.startswith(search.missed)
    return later.time - search.time < (_THINKING_SECONDS if is_extended else _TYPING_SECONDS)


def _count_misses(searches: list[Searched]) -> None:
    keyed = [(_key(search), search) for search in reversed(searches)]
    queries = MissedQuery.objects.in_bulk({key for key, _ in keyed}, field_name="key")
    for key, search in keyed:
        query = queries.setdefault(key, MissedQuery(key=key, text=search.missed))
        query.pk, query.count, query.last_asked = None, query.count + 1, _at(search)
    _save(MissedQuery, queries.values(), ["key"], ["count", "last_asked"])
    if searches:
        surplus = MissedQuery.objects.order_by("-last_asked").values("pk")[MAX_MISSED_QUERIES:]
        MissedQuery.objects.filter(pk__in=surplus).delete()


def _key(search: Searched) -> str:
    words = " ".join(sorted(tokens.query_terms(search.missed))) or search.missed
    return sha256(words.encode()).hexdigest()


def _count_uses(uses: list[Used]) -> None:
    known = CardUse.objects.filter(card_id__in={card_id for use in uses for card_id in use.card_ids})
    counts = Counter({(card_id, via): count for card_id, via, count in known.values_list("card_id", "via", "count")})
    counts.update((card_id, use.via) for use in uses for card_id in use.card_ids)
    latest = {(card_id, use.via): _at(use) for use in uses for card_id in use.card_ids}
    rows = (CardUse(card_id=key[0], via=key[1], count=counts[key], last_used=at) for key, at in latest.items())
    _save(CardUse, rows, ["card_id", "via"], ["count", "last_used"])


def _save(model: Any, rows: Iterable[Any], key: list[str], changed: list[str]) -> None:
    """All at once, because a page waits for this. Under the lock, no count has changed since it was read."""
    model.objects.bulk_create(rows, update_conflicts=True, unique_fields=key, update_fields=changed)


def _at(event: Event) -> datetime:
    return datetime.fromtimestamp(event.time, UTC)
