"""Orders the cards for a query: all of them by BM25F, then the best again by where in them the matches lie."""

import heapq
from collections.abc import Callable
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from knowledge_base import concepts, confidence, evidence, snippets, weights
from knowledge_base.catalog import Entry
from knowledge_base.evidence import Evidence
from knowledge_base.glossary import Glossary
from knowledge_base.index import Snapshot
from knowledge_base.segments import Array

_SHORTLIST = 100
_CONFIDENT_AMONG = 3
# What a concept adds, as a share of its worth, for being in the card's best passage and for being in its head.
_IN_BEST_PASSAGE = 1.0
_IN_HEAD = 0.8
_NEARBY = 0.4  # the passage before, and the head, lend this much to a passage

_standing = attrgetter("standing")


class Match(NamedTuple):
    entry: Entry
    score: float


class Ranking(NamedTuple):
    total: int
    matches: list[Match]  # the best ones, in order
    confident: bool
    pattern: snippets.Pattern  # what to highlight


def rank(snapshot: Snapshot, glossary: Glossary, text: str, admits: Callable[[Entry], bool], limit: int) -> Ranking:
    """The admitted cards that match `text`, or all of them if it is blank. `admits` must be hashable."""
    found, fits = evidence.gather(snapshot, concepts.read(text, glossary))
    admitted = snapshot.live & snapshot.column(admits).astype(bool)
    cards = np.flatnonzero(admitted & (fits > 0) if text.strip() else admitted)
    standings = snapshot.column(_standing)
    confident = False
    if found and len(cards):
        shortlist = _best(snapshot, cards, fits * standings, _SHORTLIST)
        fits[shortlist] += _placement(found, shortlist)  # never negative, so the shortlist stays ahead of the rest
        first = _best(snapshot, shortlist, fits * standings, _CONFIDENT_AMONG)
        confident = confidence.is_confident(found, float(fits[first].max()), int(snapshot.live.sum()))
    scores = fits * standings
    best = _best(snapshot, cards, scores if found else standings, limit)
    matches = [Match(snapshot.entries[number], float(scores[number])) for number in best.tolist()]
    return Ranking(len(cards), matches, confident, _pattern(found))


def _best(snapshot: Snapshot, cards: Array, scores: Array, count: int) -> Array:
    """The numbers of the highest scoring of `cards`, in order. Ties go by id, so that pages do not overlap."""
    if len(cards) > count:
        cards = cards[scores[cards] >= np.partition(scores[cards], -count)[-count]]
    numbers, entries = cards.tolist(), snapshot.entries
    keys = zip((-scores[cards]).tolist(), (entries[number].id for number in numbers), numbers, strict=True)
    return np.array([number for _, _, number in heapq.nsmallest(count, keys)], np.intp)


def _placement(found: list[Evidence], cards: Array) -> Array:
    """What each card earns for having concepts close together, and for naming them in its head."""
    present = [item for item in found if item.wordings]
    worth = np.array([item.worth for item in present], np.float32)
    in_body, in_head = weights.spread(np.array([item.passages(cards) for item in present]))
    in_body[..., 0] |= in_head
    nearby = in_head[..., None] | np.insert(in_body[..., :-1], 0, False, axis=-1)
    passages = np.einsum("c,cnp->np", worth, np.maximum(in_body, nearby * np.float32(_NEARBY)))
    return _IN_BEST_PASSAGE * passages.max(axis=-1) + _IN_HEAD * np.einsum("c,cn->n", worth, in_head)


def _pattern(found: list[Evidence]) -> snippets.Pattern:
    return snippets.Pattern([(item.worth, [wording.text for wording in item.wordings]) for item in found])
