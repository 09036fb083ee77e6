"""What the index stores for a term in a card: how much it counts, and which passages have it, in 32 bits."""

import math
from collections import Counter

import numpy as np

from knowledge_base import glossary, sections, tokens
from knowledge_base.cards import Card
from knowledge_base.segments import Array, Weights

_PASSAGES = 23
_HEAD = 1 << _PASSAGES  # the bit for the title, description and other fields
_SHORTEST_PASSAGE = 500
_WEIGHT_SHIFT = _PASSAGES + 1
_MASK = (1 << _WEIGHT_SHIFT) - 1
_STEPS_PER_DOUBLING = 16
_WEIGHTS = 2 ** (np.arange(256, dtype=np.float32) / _STEPS_PER_DOUBLING - 8)

_B = 0.75
# A constant stands in for BM25's mean length, so that a card's weights do not depend on the other cards.
_TYPICAL_BODY_TERMS = 2000
_OPENING = 300  # characters that stand in for a missing description


def weigh(card: Card) -> Weights:
    """BM25F, with the fields folded into one weight here so that a search reads each term once."""
    if glossary.is_glossary(card):  # its words would match every query
        return dict.fromkeys(tokens.terms(glossary.FOLDER), _pack(1.0) | _HEAD)
    weights, places = _body(card.body)
    for weight, bit, text in _fields(card):
        for term in set(tokens.terms(text)):
            weights[term] = weights.get(term, 0.0) + weight
            places[term] = places.get(term, 0) | bit
    packed = {weight: _pack(weight) for weight in set(weights.values())}
    return {term: packed[weight] | places[term] for term, weight in weights.items()}


def weight(values: Array) -> Array:
    return _WEIGHTS.take(values >> _WEIGHT_SHIFT)


def passages(values: Array) -> Array:
    return values & _MASK


def both(first: Array, second: Array) -> Array:
    """The values for two terms together: the lower weight, and the passages that have both."""
    return np.minimum(first, second) >> _WEIGHT_SHIFT << _WEIGHT_SHIFT | passages(first & second)


def spread(masks: Array) -> tuple[Array, Array]:
    """Masks as booleans: one for each passage, on a new last axis, and one for the head."""
    return masks[..., None] & (1 << np.arange(_PASSAGES, dtype=np.uint32)) > 0, masks & _HEAD > 0


def _pack(weight: float) -> int:
    step = round((math.log2(weight) + 8) * _STEPS_PER_DOUBLING)
    return min(max(step, 0), 255) << _WEIGHT_SHIFT


def _body(body: str) -> tuple[dict[str, float], dict[str, int]]:
    """Each term's count, allowing for the body's length, and its mask of passages."""
    counts: Counter[str] = Counter()
    places: dict[str, int] = {}
    for number, passage in enumerate(_passages(body)):
        found, bit = tokens.terms(passage), 1 << number
        counts.update(found)
        for term in set(found):
            places[term] = places.get(term, 0) | bit
    # The floor keeps a passing mention in a very short card from outweighing a title.
    length = max(1 - _B + _B * counts.total() / _TYPICAL_BODY_TERMS, 0.75)
    return {term: count / length for term, count in counts.items()}, places


def _fields(card: Card) -> list[tuple[float, int, str]]:
    return [
        (5.0, _HEAD, card.title),
        (4.0, _HEAD, "\n".join(card.aliases)),
        (3.0, _HEAD, "\n".join(card.tags)),
        (2.0, _HEAD, card.description or card.body[:_OPENING]),
        (2.0, _HEAD, card.id),
        (1.0, 0, "\n".join(heading.title for heading in sections.headings(card.body))),
    ]


def _passages(body: str) -> list[str]:
    """No more stretches than the mask has bits, of about equal length, each ending with a line."""
    length = max(len(body) // _PASSAGES + 1, _SHORTEST_PASSAGE)
    passages, start = [], 0
    while start < len(body):
        end = body.find("\n", start + length) + 1 or len(body)
        passages.append(body[start:end])
        start = end
    return passages
