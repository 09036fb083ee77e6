"""Where a retired card leads."""

from msgspec import Struct

from knowledge_base import ranking
from knowledge_base.catalog import Entry
from knowledge_base.filters import Selection
from knowledge_base.glossary import Glossary
from knowledge_base.index import Snapshot

_MOST = 3
# A retired card is worth a mention if it would have had this much of the best score.
_SHARE_OF_BEST = 0.7


class _Retired(Struct, frozen=True):
    selection: Selection

    def __call__(self, entry: Entry) -> bool:
        return _is_replaced(entry) and self.selection.describes(entry)


def replacement(snapshot: Snapshot, entry: Entry) -> Entry | None:
    """The card in use at the end of a retired card's chain. None if the chain breaks off or runs in a circle."""
    seen = set()
    while _is_replaced(entry) and entry.id not in seen:
        seen.add(entry.id)
        entry = snapshot.by_id.get(entry.replaced_by, entry)
    return entry if seen and entry.in_use else None


def landed_on(
    snapshot: Snapshot, words: Glossary, text: str, selection: Selection, found: ranking.Ranking
) -> list[tuple[Entry, Entry]]:
    """Each retired card that would have been among the best answers in `found`, with its replacement."""
    retired = _Retired(selection)
    if not text.strip() or not snapshot.column(retired).any():
        return []
    hidden = ranking.rank(snapshot, words, text, retired, _MOST)
    if not hidden.confident:
        return []
    floor = _SHARE_OF_BEST * max(match.score for match in [*hidden.matches, *found.matches])
    entries = [match.entry for match in hidden.matches if match.score >= floor]
    return [(entry, current) for entry in entries if (current := replacement(snapshot, entry))]


def _is_replaced(entry: Entry) -> bool:
    return entry.status == "deprecated" and bool(entry.replaced_by)
