"""Whether the best card answers the query, or only shares some words with it."""

import math

from knowledge_base.evidence import Evidence

# A word that no card has is the best sign of an unknown subject. One with digits is more often a size or an id.
_UNKNOWN_WORD = 1.5
_UNKNOWN_NUMBER = 0.5

# The more cards there are, the better the best of them fits by chance, and the fewer everyday words are unknown.
_BAR_AT_ONE_CARD = 0.6
_BAR_PER_TENFOLD = 0.3
_HIGHEST_BAR = 1.6


def is_confident(found: list[Evidence], fit: float, cards: int) -> bool:
    """Compares a card's score with the worth of all that was asked. One mention of everything scores about 2."""
    main = [item for item in found if not item.concept.supporting] or found
    asked = sum(item.worth * _stress(item) for item in main)
    return fit >= asked * min(_BAR_AT_ONE_CARD + _BAR_PER_TENFOLD * math.log10(cards), _HIGHEST_BAR)


def _stress(item: Evidence) -> float:
    if item.wordings:
        return 1.0
    return _UNKNOWN_NUMBER if any(map(str.isdigit, item.concept.text)) else _UNKNOWN_WORD
