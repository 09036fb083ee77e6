"""Field-weighted BM25 (BM25F). Fields are folded into one weight when a card is indexed, so a term is read once."""

import heapq
import math
import re
from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

from knowledge_base import sections, snippets, tokens
from knowledge_base.cards import Card
from knowledge_base.catalog import Entry
from knowledge_base.glossary import Glossary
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
    entry: Entry
    score: float


class Ranking(NamedTuple):
    total: int
    matches: list[Match]  # the best ones, in order
    confident: bool
    pattern: re.Pattern[str]  # finds what to highlight


def rank(snapshot: Snapshot, glossary: Glossary, text: str, admits: Callable[[Entry], bool], limit: int) -> Ranking:
    """The admitted cards that match `text`, or all of them if it is blank."""
    found = match(snapshot, tokens.query_terms(text)) if text.strip() else dict.fromkeys(snapshot.entries, Found(0, 0))
    admitted = [(entry, fit) for number, fit in found.items() if admits(entry := snapshot.entries[number])]
    best = heapq.nsmallest(
        max(limit, 3), admitted, key=lambda a: (-a[1].score * a[0].standing, -a[0].standing, a[0].id)
    )
    matches = [Match(entry, fit.score * entry.standing) for entry, fit in best[:limit]]
    return Ranking(len(admitted), matches, any(fit.coverage >= 0.5 for _, fit in best[:3]), snippets.pattern_for(text))


class Found(NamedTuple):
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
    return {term: round(weight * 256) for term, weight in weights.items()}


def match(snapshot: Snapshot, terms: list[str]) -> dict[int, Found]:
    """Every card that has one of the terms, by document number."""
    scores: dict[int, float] = defaultdict(float)
    covered: dict[int, float] = defaultdict(float)
    asked, spent = 0.0, 0
    for frequency, term in sorted((len(snapshot.postings(term)[0]), term) for term in terms):
        if scores and spent + frequency > _POSTINGS_BUDGET:
            break
        spent += frequency
        numbers, weights = snapshot.postings(term)
        postings = dict(zip(numbers.tolist(), (weights / 256).tolist(), strict=True))
        rarity = _rarity(len(postings), len(snapshot.entries))
        asked += rarity * (_UNKNOWN_BIGRAM_WEIGHT if not postings and tokens.is_chinese(term) else 1.0)
        for number, weight in postings.items():
            scores[number] += rarity * weight * (_K1 + 1) / (weight + _K1)
            covered[number] += rarity
    return {number: Found(score, covered[number] / asked) for number, score in scores.items()}


def _rarity(having: int, total: int) -> float:
    """BM25's inverse document frequency. A term that no card has counts as one that a single card has."""
    return math.log((max(total, 1) + 1) / (max(having, 1) + 0.5))
