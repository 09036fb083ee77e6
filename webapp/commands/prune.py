"""Remove old runs that nothing depends on, and leftovers. Without --yes, it only shows what would go."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from datetime import UTC, datetime, timedelta
from itertools import groupby

from generator import workflow
from webapp import home
from webapp.upkeep.command import count, megabytes, set_up_existing, tidily

_MOST_DAYS = 36_500


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--older-than", type=_days, required=True, metavar="DAYS", help="since a run ended: 90 or 90d")
    parser.add_argument("--unreviewed", action="store_true", help="also passed runs that nobody has reviewed")
    parser.add_argument("--yes", action="store_true", help="remove them; this cannot be undone")


def run(options: Namespace) -> int:
    before = datetime.now(UTC) - options.older_than
    with tidily("The prune stopped, and can be repeated"):
        set_up_existing()
        from webapp.upkeep import pairing

        with pairing.alone():
            print("Removed:" if options.yes else "Would remove:")
            kept = {} if pairing.is_a_workers_folder() else _runs(before, options.unreviewed, options.yes)
            _leftovers(before, options.yes)
    if kept:
        print("Old runs that stay:", *(f"  {number:,} {reason}" for reason, number in kept.items()), sep="\n")
    if not options.yes:
        print("Nothing was removed. Add --yes to do it.")
    return 0


def _runs(before: datetime, unreviewed: bool, really: bool) -> dict[str, int]:
    from webapp.upkeep import leftovers, prune

    rule = prune.Rule(before, unreviewed)
    runs, kept = prune.plan(rule)
    sizes = {run_id: leftovers.size_of([home.location() / "runs" / str(run_id)]) for run_id in runs}
    if really:
        runs = prune.remove(rule, runs)
    size = megabytes(sum(sizes[run_id] for run_id in runs))
    print(f"  {count(len(runs), 'run')}, {size}", _ranges(runs), sep=": " if runs else "")
    return kept


def _leftovers(before: datetime, really: bool) -> None:
    from webapp.upkeep import leftovers

    (builds, since), folders = leftovers.unused_builds(before), leftovers.abandoned_folders()
    print(f"  {count(len(builds), 'cached build')}, {megabytes(leftovers.size_of(builds))}")
    print(f"  {count(len(folders), 'abandoned folder')}, {megabytes(leftovers.size_of(folders))}")
    print(f"  {count(leftovers.expired_sessions().count(), 'expired session')}")
    if really:
        leftovers.remove_builds(builds, since)
        for folder in folders:
            workflow.remove_tree(folder)
        leftovers.expired_sessions().delete()


def _days(text: str) -> timedelta:
    if not (number := text.removesuffix("d")).isdecimal() or int(number) > _MOST_DAYS:
        raise ArgumentTypeError(f"{text!r} is not a number of days from 0 to {_MOST_DAYS}, such as 90")
    return timedelta(days=int(number))


def _ranges(ids: set[int]) -> str:
    """`1-3, 7`"""
    groups = groupby(enumerate(sorted(ids)), key=lambda pair: pair[1] - pair[0])
    stretches = ([run_id for _, run_id in group] for _, group in groups)
    return ", ".join(f"{each[0]}-{each[-1]}" if len(each) > 1 else str(each[0]) for each in stretches)
