"""`neighbors`: the cards to read beside one. Those that its authors connected come before those that are alike."""

from collections.abc import Iterator
from typing import Annotated, Literal

from msgspec import Meta, Struct

from knowledge_base import glossary, ranking
from knowledge_base.cards import Status, Trust
from knowledge_base.catalog import Entry
from knowledge_base.filters import Selection
from knowledge_base.index import Snapshot
from knowledge_base.library import Library
from knowledge_base.reading import CardId
from knowledge_base.replacements import replacement

Relation = Literal["replaced_by", "replaces", "amends", "links_to", "linked_from", "shared_tags", "similar"]

# Below this share of the best score, a card merely has a word in common.
_SHARE_OF_BEST = 0.4


class Around(Struct, frozen=True):
    id: CardId
    k: Annotated[int, Meta(ge=1, le=100, description="How many cards to return.")] = 10


class Neighbor(Struct, frozen=True):
    id: str
    title: str
    status: Status
    trust: Trust
    relation: Annotated[Relation, Meta(description="Read as: the card asked about, this relation, the neighbour.")]
    shared_tags: list[str]


class Neighborhood(Struct, frozen=True):
    id: str
    neighbors: list[Neighbor]


def neighbors(library: Library, around: Around) -> Neighborhood:
    centre, snapshot = Entry.of(library.get(around.id), (0, 0, 0)), library.snapshot()
    found: dict[str, Neighbor] = {}
    for relation, entry in _related(library, snapshot, centre, around.k):
        if entry.id != centre.id and entry.id not in found:
            shared = [tag for tag in entry.tags if tag in centre.tags]
            found[entry.id] = Neighbor(entry.id, entry.title, entry.status, entry.trust, relation, shared)
        if len(found) == around.k:
            break
    return Neighborhood(centre.id, list(found.values()))


def _related(library: Library, snapshot: Snapshot, centre: Entry, k: int) -> Iterator[tuple[Relation, Entry]]:
    entries = snapshot.entries.values()
    if current := replacement(snapshot, centre):
        yield "replaced_by", current
    if amended := _in_use(snapshot, centre.amends):
        yield "amends", amended
    yield from (("links_to", entry) for link in centre.links if (entry := _in_use(snapshot, link)))
    linking = [entry for entry in entries if centre.id in entry.links and entry.in_use]
    yield from (("linked_from", entry) for entry in sorted(linking, key=lambda entry: (-entry.standing, entry.id)))
    retired = [entry for entry in entries if entry.replaced_by == centre.id and entry.status == "deprecated"]
    yield from (("replaces", entry) for entry in sorted(retired, key=lambda entry: entry.id) if not entry.amends)
    for entry in _alike(library, snapshot, centre, k):
        yield "similar" if set(centre.tags).isdisjoint(entry.tags) else "shared_tags", entry


def _in_use(snapshot: Snapshot, card_id: str) -> Entry | None:
    """A link to a retired card counts as one to its replacement."""
    entry = snapshot.by_id.get(card_id)
    return replacement(snapshot, entry) if entry and not entry.in_use else entry


def _alike(library: Library, snapshot: Snapshot, centre: Entry, k: int) -> list[Entry]:
    subject = " ".join([centre.title, *centre.tags, centre.description])[:300]
    found = ranking.rank(snapshot, glossary.load(library.bundle), subject, Selection(), k + 1)
    others = [match for match in found.matches if match.entry.id != centre.id]
    return [match.entry for match in others if match.score >= _SHARE_OF_BEST * others[0].score]
