"""`discover`: what the bundle holds, and so which filter values are worth asking for."""

from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from typing import Annotated

from msgspec import Meta, Struct

from knowledge_base.catalog import Entry
from knowledge_base.filters import Filters, Selection
from knowledge_base.index import Snapshot
from knowledge_base.library import Library

Counts = dict[str, int]


class Survey(Filters, frozen=True):
    k: Annotated[int, Meta(ge=1, le=1000, description="How many of the commonest values to list for each.")] = 30


class Holdings(Struct, frozen=True):
    cards: Annotated[int, Meta(description="How many are in use. All but `statuses` count these.")]
    unreadable: Annotated[int, Meta(description="Files in the whole bundle that cannot be read as cards.")]
    statuses: Counts
    trust: Counts
    types: Counts
    tags: Counts
    platforms: Counts
    cann_versions: Counts
    folders: Annotated[Counts, Meta(description="The top folders, or those just under `scope`.")]


def discover(library: Library, survey: Survey) -> Holdings:
    snapshot = library.snapshot()
    return _holdings(snapshot, survey.selection(snapshot), survey.k)


@lru_cache(maxsize=2)  # every search page asks, for its menus
def _holdings(snapshot: Snapshot, selection: Selection, k: int) -> Holdings:
    def commonest(values: Iterable[str]) -> Counts:
        return dict(Counter(filter(None, values)).most_common(k))

    readable = [entry for entry in snapshot.entries.values() if not entry.problem]
    described = [entry for entry in readable if selection.describes(entry)]
    in_use = [entry for entry in described if entry.in_use]
    return Holdings(
        cards=len(in_use),
        unreadable=len(snapshot.entries) - len(readable),
        statuses=commonest(entry.status for entry in described),
        trust=commonest(entry.trust for entry in in_use),
        types=commonest(entry.type for entry in in_use),
        tags=commonest(tag for entry in in_use for tag in entry.tags),
        platforms=commonest(platform for entry in in_use for platform in entry.platforms),
        cann_versions=commonest(version for entry in in_use for version in entry.cann_versions),
        folders=commonest(_folder_under(selection.folders, entry) for entry in in_use),
    )


def _folder_under(scope: tuple[str, ...], entry: Entry) -> str:
    start = max((len(folder) for folder in scope if entry.id.startswith(folder)), default=0)
    return entry.id[: entry.id.find("/", start) + 1]
