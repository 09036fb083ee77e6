"""`opwright knowledge eval`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from knowledge_base.commands import Answer
from knowledge_base.errors import QueryError
from knowledge_base.evaluation import Figures, Report, evaluate, read_cases
from knowledge_base.library import live_library

_MOST_RESULTS = 100


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("queries", type=Path, help="a JSON Lines file: query, relevant, and optionally id and kind")
    parser.add_argument("-k", type=int, default=5, help="a hit is a relevant card among this many (default: 5)")


def run(options: Namespace) -> Answer:
    if not 1 <= options.k <= _MOST_RESULTS:
        raise QueryError(f"-k must be from 1 to {_MOST_RESULTS}.")
    cases = read_cases(options.queries)
    report = evaluate(live_library(), cases, options.k)
    return Answer(report, "\n".join([*_table(report), "", *_remarks(report)]))


def _table(report: Report) -> list[str]:
    rows = [("Kind", "Queries", f"hit@{report.k}", "MRR@10", "Not confident")]
    rows += [_row(kind, figures) for kind, figures in [*report.by_kind.items(), ("overall", report.overall)]]
    width = max(len(row[0]) for row in rows)
    return ["{:{width}}  {:>7}  {:>7}  {:>7}  {}".format(*row, width=width) for row in rows]


def _row(kind: str, figures: Figures) -> tuple[str, str, str, str, str]:
    hit, mrr = ("-" if figure is None else f"{figure:.3f}" for figure in (figures.hit_at_k, figures.mrr_at_10))
    doubts = [
        (figures.answerable_not_confident, figures.answerable, "answerable"),
        (figures.unanswerable_not_confident, figures.unanswerable, "unanswerable"),
    ]
    doubted = ", ".join(f"{some} of {count} {name}" for some, count, name in doubts if count)
    return kind, str(figures.answerable + figures.unanswerable), hit, mrr, doubted


def _remarks(report: Report) -> list[str]:
    remarks = [f"Median time: {report.median_milliseconds} ms a query."]
    if missed := [one.id for one in report.queries if one.answerable and (not one.rank or one.rank > report.k)]:
        remarks.append(f"Missed: {', '.join(missed)}")
    if unknown := report.unknown_cards:
        remarks.append(f"Relevant cards that are not in the bundle: {len(unknown)}, such as {unknown[0]}")
    return remarks
