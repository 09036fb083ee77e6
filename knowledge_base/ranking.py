"""Field-weighted BM25 (BM25F). Fields are folded into one weight when a card is indexed, so a term is read once."""

import math
from collections import defaultdict
from typing import NamedTuple

from knowledge_base import sections, tokens
from knowledge_base.cards import Card
from knowledge_base.index import Snapshot, Weights

_K1 = 1.2
_B = 0.75
# A constant stands in for BM25's mean length, so that a card's weights do not depend on the other cards.
_TYPICAL_BODY_TERMS = 1000
# Terms are read from the rarest up. The commonest cost the most and say the least, so a long query stops here.
_POSTINGS_BUDGET = 25_000
# Many bigrams straddle two words, so one that no card has says little about what is missing.
_UNKNOWN_BIGRAM_WEIGHT = 0.25


class Match(NamedTuple):
    score: float
    coverage: float  # the share of the query that the card has, with rare terms counting for more


def weigh(card: Card) -> Weights:
    body = tokens.count_terms(card.body)
    length = 1 - _B + _B * body.total() / _TYPICAL_BODY_TERMS
    # The floor keeps a passing mention in a very short card from outweighing a title.
    weights = {term: count / max(length, 0.75) for term, count in body.items()}
    for weight, text in (
        (5.0, card.title),
        (4.0, " ".join(card.aliases)),
        (3.0, " ".join(card.tags)),
        (2.0, card.description),
        (2.0, card.id),
        (1.0, " ".join(heading.title for heading in sections.headings(card.body))),
    ):
        for term in tokens.count_terms(text):
            weights[term] = weights.get(term, 0.0) + weight
    return weights


def match(snapshot: Snapshot, terms: list[str]) -> dict[int, Match]:
    """Every card that has one of the terms, by document number."""
    scores: dict[int, float] = defaultdict(float)
    covered: dict[int, float] = defaultdict(float)
    asked, spent = 0.0, 0
    for frequency, term in sorted((snapshot.frequency(term), term) for term in terms):
        if scores and spent + frequency > _POSTINGS_BUDGET:
            break
        spent += frequency
        postings = snapshot.postings(term) if frequency else {}
        rarity = _rarity(len(postings), len(snapshot.entries))
        asked += rarity * (_UNKNOWN_BIGRAM_WEIGHT if not postings and tokens.is_chinese(term) else 1.0)
        for number, weight in postings.items():
            scores[number] += rarity * weight * (_K1 + 1) / (weight + _K1)
            covered[number] += rarity
    return {number: Match(score, covered[number] / asked) for number, score in scores.items()}


def _rarity(having: int, total: int) -> float:
    """BM25's inverse document frequency. A term that no card has counts as one that a single card has."""
    return math.log((max(total, 1) + 1) / (max(having, 1) + 0.5))
