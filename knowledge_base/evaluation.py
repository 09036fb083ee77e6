"""Measures search against a file of queries, each with the cards that answer it."""

import io
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean, median
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from knowledge_base.errors import QueryError
from knowledge_base.library import Library
from knowledge_base.search import Query, search

MRR_DEPTH = 10
MAX_FILE_BYTES = 16 * 2**20


class Case(Struct, frozen=True):
    query: Annotated[str, Meta(pattern=r"\S", max_length=10_000)]
    relevant: list[str]  # any one of them is an answer; empty if the bundle has none
    id: str | int = ""
    kind: str = "other"


class Outcome(Struct, frozen=True):
    id: str
    kind: str
    answerable: bool
    rank: int | None  # of the first relevant card, if it was returned
    confident: bool
    milliseconds: float


class Figures(Struct, frozen=True):
    answerable: int
    hit_at_k: float | None  # None where there is no answerable query
    mrr_at_10: float | None
    answerable_not_confident: int
    unanswerable: int
    unanswerable_not_confident: int


class Report(Struct, frozen=True):
    k: int
    overall: Figures
    by_kind: dict[str, Figures]
    median_milliseconds: float
    unknown_cards: list[str]  # named as relevant, but not in the bundle
    queries: list[Outcome]


def read_cases(path: Path) -> list[Case]:
    """A JSON Lines file. Raises QueryError with the line and the cause."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise QueryError(f"{path} is larger than {MAX_FILE_BYTES // 2**20} MiB.")
        cases = list(_cases(path, content.decode("utf-8-sig")))
    except OSError as error:
        raise QueryError(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise QueryError(f"{path} is not UTF-8; save it as UTF-8.") from None
    if not cases:
        raise QueryError(f"{path} has no queries.")
    return cases


def evaluate(library: Library, cases: Sequence[Case], k: int) -> Report:
    """Searches as any caller does, but leaves no record of use."""
    known = library.snapshot().by_id
    outcomes = [_outcome(library, case, k) for case in cases]
    kinds = sorted({outcome.kind for outcome in outcomes})
    return Report(
        k=k,
        overall=_figures(outcomes, k),
        by_kind={kind: _figures([outcome for outcome in outcomes if outcome.kind == kind], k) for kind in kinds},
        median_milliseconds=round(median(outcome.milliseconds for outcome in outcomes), 1),
        unknown_cards=sorted({card_id for case in cases for card_id in case.relevant} - known.keys()),
        queries=outcomes,
    )


def _cases(path: Path, text: str) -> Iterator[Case]:
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        if not line.strip():
            continue
        try:
            case = msgspec.json.decode(line, type=Case)
        except (msgspec.DecodeError, RecursionError) as error:
            shape = '{"query": "...", "relevant": ["card/id"]}'
            raise QueryError(f"{path}, line {number}: {error}. Each line must be like {shape}.") from None
        relevant = [card_id.strip().removeprefix("/").removesuffix(".md") for card_id in case.relevant]
        yield Case(case.query, relevant, case.id if case.id != "" else f"line {number}", case.kind)


def _outcome(library: Library, case: Case, k: int) -> Outcome:
    started = time.perf_counter()
    found = search(library, Query(q=case.query, k=max(k, MRR_DEPTH)))
    milliseconds = round((time.perf_counter() - started) * 1000, 1)
    rank = next((rank for rank, hit in enumerate(found.results, 1) if hit.id in case.relevant), None)
    return Outcome(str(case.id), case.kind, bool(case.relevant), rank, found.confident, milliseconds)


def _figures(outcomes: list[Outcome], k: int) -> Figures:
    ranks = [outcome.rank for outcome in outcomes if outcome.answerable]
    doubted = [outcome.answerable for outcome in outcomes if not outcome.confident]
    return Figures(
        answerable=len(ranks),
        hit_at_k=_mean([rank is not None and rank <= k for rank in ranks]),
        mrr_at_10=_mean([1 / rank if rank and rank <= MRR_DEPTH else 0 for rank in ranks]),
        answerable_not_confident=doubted.count(True),
        unanswerable=len(outcomes) - len(ranks),
        unanswerable_not_confident=doubted.count(False),
    )


def _mean(values: list[float]) -> float | None:
    return round(fmean(values), 3) if values else None
