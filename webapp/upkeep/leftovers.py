"""What only takes up room: builds that no run has used for long, abandoned staging folders and expired sessions."""

import os
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path

from django.conf import settings
from django.contrib.sessions.models import Session
from django.db.models import Min, QuerySet
from django.utils import timezone
from filelock import FileLock, Timeout

from webapp.fleet.models import Lease
from webapp.upkeep.prune import PRUNED

# No upload or launch takes this long, and it covers a difference between this host's clock and the database's.
_MARGIN = timedelta(hours=1)


def unused_builds(before: datetime) -> tuple[list[Path], datetime]:
    """With the time since which none was used. A run touches each build that it takes, so it loses none."""
    earliest = Lease.objects.filter(ended=None).aggregate(start=Min("started"))["start"] or timezone.now()
    since = min(before, earliest - _MARGIN)
    builds = (path for path in (settings.OPWRIGHT_HOME / "cache").glob("*/*") if path.suffix != ".lock")
    return [path for path in builds if path.is_file() and _is_older(path, since)], since


def remove_builds(builds: list[Path], since: datetime) -> None:
    for path in builds:
        with suppress(Timeout), FileLock(path.with_suffix(".lock"), blocking=False):
            if _is_older(path, since):
                path.unlink()
                path.with_suffix(".lock").unlink()


def abandoned_folders() -> list[Path]:
    home = settings.OPWRIGHT_HOME
    staged = [*home.glob("runs/.new-*"), *home.glob("archive/tasks/.new-*")]
    day_ago = timezone.now() - timedelta(days=1)
    return [*home.glob(f"runs/{PRUNED}*"), *(folder for folder in staged if _is_older(folder, day_ago))]


def expired_sessions() -> QuerySet[Session]:
    return Session.objects.filter(expire_date__lt=timezone.now())


def size_of(paths: Iterable[Path]) -> int:
    return sum(map(_size, paths))


def _size(path: Path | os.DirEntry[str]) -> int:
    try:
        return sum(map(_size, os.scandir(path))) if path.is_dir() and not path.is_symlink() else os.lstat(path).st_size
    except OSError:
        return 0


def _is_older(path: Path, time: datetime) -> bool:
    try:
        return path.stat().st_mtime < time.timestamp()
    except FileNotFoundError:
        return False
