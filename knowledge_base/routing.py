"""The design guides for an operator's paradigms: the cards tagged `route.PARADIGM`, or else `route.general`."""

from generator.contract import Target
from knowledge_base.library import Library
from knowledge_base.preflight import Offered

_PER_PARADIGM = 2


def guide_ids(library: Library, paradigms: list[str], target: Target) -> list[str]:
    offered = filter(Offered(target), library.snapshot().entries.values())
    entries = sorted(offered, key=lambda entry: (-entry.standing, entry.id))

    def routed(name: str) -> list[str]:
        return [entry.id for entry in entries if f"route.{name.casefold()}" in entry.tags][:_PER_PARADIGM]

    guides = [routed(paradigm) or routed("general") for paradigm in paradigms or ["general"]]
    return list(dict.fromkeys(card_id for ids in guides for card_id in ids))
