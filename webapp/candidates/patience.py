"""Holds a request open until a run has its answer, but never so many that the server's threads run out."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from generator import contract, workflow
from webapp.candidates import attempts
from webapp.runs.models import BUSY, Run

MAX_SECONDS = 50  # MCP clients and proxies commonly give up after 60
LOOK_SECONDS = 0.05
# In each of the web server's processes, whose other threads stay free for pages and for workers' uploads.
MAX_WAITING, MAX_WAITING_FOR_ONE_USER = 10, 6

_waiting: list[int] = []
_counting = threading.Lock()


def for_verdict(run: Run, user: Any, number: int, seconds: float) -> contract.Feedback:
    _until(lambda: attempts.required(run, number).status not in attempts.UNJUDGED, run, user, seconds)
    return attempts.required(run, number)


def for_brief(run: Run, user: Any, seconds: float) -> contract.Brief | None:
    """A new outside run is a moment from resting once it has its brief, so the answer can say that it waits."""
    if run.author != "compiler":
        _until(lambda: run.status not in BUSY or _is_at_work(run), run, user, seconds)
    return attempts.brief(run, user)


def for_rest(run: Run, user: Any, seconds: float) -> Run:
    """Until the run has ended, or waits for its author."""
    _until(lambda: run.status not in BUSY, run, user, seconds)
    return run


def _is_at_work(run: Run) -> bool:
    return bool(workflow.read_brief(run.folder) and (run.author == "llm" or attempts.feedbacks(run)))


def _until(is_ready: Callable[[], bool], run: Run, user: Any, seconds: float) -> None:
    """`run` is kept up to date. It is read again when its row has changed, which costs one small query to see."""
    deadline = time.monotonic() + seconds
    with _place(user) as may_wait:
        run.refresh_from_db()
        while not is_ready() and may_wait and time.monotonic() < deadline:
            unchanged = Run.objects.filter(pk=run.pk, updated=run.updated)
            while unchanged.exists() and time.monotonic() < deadline:
                time.sleep(LOOK_SECONDS)
            run.refresh_from_db()


@contextmanager
def _place(user: Any) -> Iterator[bool]:
    """Whoever gets none is answered at once, as if the time were up."""
    with _counting:
        if granted := len(_waiting) < MAX_WAITING and _waiting.count(user.pk) < MAX_WAITING_FOR_ONE_USER:
            _waiting.append(user.pk)
    try:
        yield granted
    finally:
        if granted:
            with _counting:
                _waiting.remove(user.pk)
