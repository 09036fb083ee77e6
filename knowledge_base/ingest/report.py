"""What an ingest did with each file, or would do."""

from typing import Literal, get_args

from msgspec import Struct

Outcome = Literal["added", "updated", "unchanged", "proposed", "refused"]
OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)


class Item(Struct, frozen=True):
    """One file, or one lesson of a trace."""

    path: str
    outcome: Outcome
    id: str = ""  # the card that holds it; empty for a refusal and for a file that is not a card
    cause: str = ""


class Report(Struct, frozen=True):
    dry_run: bool
    added: int
    updated: int
    unchanged: int
    proposed: int
    refused: int
    files: list[Item]

    @classmethod
    def of(cls, items: list[Item], dry_run: bool) -> "Report":
        counts = {outcome: sum(item.outcome == outcome for item in items) for outcome in OUTCOMES}
        return cls(dry_run=dry_run, files=items, **{str(outcome): count for outcome, count in counts.items()})
