"""Which cards have a concept of the query, in any of its wordings, and how much that says about them."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from knowledge_base import concepts, weights
from knowledge_base.concepts import Concept
from knowledge_base.index import Snapshot
from knowledge_base.segments import Array

_K1 = 2.0
_TRANSLATION = 0.95
_SYNONYM = 0.7  # whoever wrote in the query's language could have used the query's word
# A wording is as telling as the concept is rare, and a little more if it is rarer itself.
_OWN_RARITY = 0.3
_MOST_OWN_RARITY = 0.5


class Wording(NamedTuple):
    text: str
    closeness: float
    cards: Array  # their numbers, ascending
    values: Array  # for each, its weight and passages, packed


class Evidence(NamedTuple):
    concept: Concept
    wordings: list[Wording]  # those that some card has
    rarity: float

    @property
    def worth(self) -> float:
        return self.concept.weight * self.rarity

    def passages(self, cards: Array) -> Array:
        """For each of some cards, the mask of its passages that have the concept."""
        masks = np.zeros(len(cards), np.uint32)
        for wording in self.wordings:
            places = wording.cards.searchsorted(cards)
            masks |= wording.values.take(places, mode="clip") * (wording.cards.take(places, mode="clip") == cards)
        return weights.passages(masks)


def gather(snapshot: Snapshot, asked: list[Concept]) -> tuple[list[Evidence], Array]:
    """The evidence for each concept, and each card's BM25 score. A card counts its best wording of a concept."""
    total = max(int(snapshot.live.sum()), 1)
    found, scores = [], np.zeros(snapshot.size, np.float32)
    for concept in asked:
        wordings = [wording for wording in _wordings(snapshot, concept) if len(wording.cards)]
        rarity = _rarity(_having(snapshot, wordings), total)
        found.append(Evidence(concept, wordings, rarity))
        if wordings:
            best = np.zeros_like(scores)
            for wording in wordings:
                best[wording.cards] = np.maximum(best[wording.cards], _score(wording, rarity, total))
            scores += concept.weight * best
    return found, scores


def _wordings(snapshot: Snapshot, concept: Concept) -> Iterator[Wording]:
    texts = {concepts.terms_of(text): text for text in (*concept.equivalents, concept.text)}
    for terms, text in texts.items():
        same_language = text.isascii() == concept.text.isascii()
        closeness = 1.0 if text == concept.text else _SYNONYM if same_language else _TRANSLATION
        if terms:
            yield Wording(text, closeness, *_postings(snapshot, terms))


def _postings(snapshot: Snapshot, terms: tuple[str, ...]) -> tuple[Array, Array]:
    """The cards that have all the terms in one passage."""
    cards, values = snapshot.postings(terms[0])
    for term in terms[1:]:
        if not len(cards):
            break
        other_cards, other_values = snapshot.postings(term)
        cards, here, there = np.intersect1d(cards, other_cards, assume_unique=True, return_indices=True)
        values = weights.both(values[here], other_values[there])
        together = weights.passages(values) > 0
        cards, values = cards[together], values[together]
    return cards, values


def _having(snapshot: Snapshot, wordings: list[Wording]) -> int:
    if len(wordings) < 2:
        return sum(len(wording.cards) for wording in wordings)
    having = np.zeros(snapshot.size, bool)
    for wording in wordings:
        having[wording.cards] = True
    return int(np.count_nonzero(having))


def _score(wording: Wording, rarity: float, total: int) -> Array:
    rarity += min(_OWN_RARITY * (_rarity(len(wording.cards), total) - rarity), _MOST_OWN_RARITY)
    weight = weights.weight(wording.values)
    return wording.closeness * rarity * (_K1 + 1) * weight / (weight + _K1)


def _rarity(having: int, total: int) -> float:
    """BM25's inverse document frequency. What no card has counts as what a single card has."""
    return math.log((total + 1) / (max(having, 1) + 0.5))
