"""Times every GET route of a real `opwright serve` that holds 10,000 runs and 10,000 cards, as a Markdown table.

Usage: python benchmarks/page_times.py FOLDER [--postgres URL]

FOLDER is filled the first time and reused after that. So is the Postgres database, which gets a copy of SQLite's.
The exit code is 1 if a route misses the target or fails.
"""

import argparse
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from http.client import HTTPConnection
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from knowledge_server import OPWRIGHT

from webapp import database, home

TARGET_MS = 150
SLOWEST_SHOWN = 25
EDITS = 2
WARM_UPS = 4  # A web process compiles a template, and opens an index, on its first request for it.
ABOUT_CARDS = re.compile(r"(api/v1/)?(cards|knowledge|curation|export)/")
EXAMPLE = Path(OPWRIGHT[1]).parent / "webapp/examples/rms_norm.py"


class Figures(NamedTuple):
    """For a route: the address with the highest p95, and the worst of the other figures at any address."""

    address: str
    p50: float
    p95: float
    after_edit: float
    cpu: float
    queries: int


def fill(count: int) -> None:
    subprocess.run([*OPWRIGHT, "generate", str(EXAMPLE)], check=True, stdout=subprocess.DEVNULL)
    home.set_up()
    import page_cards
    import page_runs

    from webapp.accounts.users import create_first_admin
    from webapp.archive import index
    from webapp.runs.models import Run

    create_first_admin()
    page_cards.fill(count, random.Random(0))
    page_runs.fill(Run.objects.get(), count - 1, random.Random(0))
    index.current()


def copy_out(folder: Path) -> Any:
    home.set_up()
    from webapp.upkeep import tables

    return tables.dump(folder)


def copy_in(manifest: Any, folder: Path) -> None:
    import django
    from django.db import connection

    os.environ["DJANGO_SETTINGS_MODULE"] = "webapp.settings"
    django.setup()
    from webapp.upkeep import tables

    if not connection.introspection.table_names():
        tables.load(manifest, folder)


@contextmanager
def server(headers: dict[str, str]) -> Iterator[Callable[[str], float]]:
    """Gives a function that times a GET, in milliseconds, on a new connection. With no worker, the queue stays."""

    def get(address: str) -> float:
        started, connection = time.perf_counter(), HTTPConnection("127.0.0.1", port, timeout=120)
        credential = "Authorization" if address.startswith("/api/") else "Cookie"
        connection.request("GET", quote(address, "/?&=%+"), headers={credential: headers[credential]})
        connection.getresponse().read()
        connection.close()
        return (time.perf_counter() - started) * 1e3

    with subprocess.Popen(
        [*OPWRIGHT, "serve", "--no-worker", "--port=0"], stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            assert process.stdout
            port = int(re.findall(r":(\d+)/", process.stdout.readline())[0])
            yield get
        finally:
            process.terminate()


def measure(requests: int, only: str) -> dict[str, Figures]:
    home.set_up()
    from page_addresses import addresses
    from page_client import Visitor

    visitor, figures = Visitor(), {}
    with server(visitor.credentials) as get:
        for route, listed in addresses().items():
            if re.search(only, route) and (costs := visitor.costs(listed)):
                _percentiles(get, listed[0], WARM_UPS)
                cuts = {address: _percentiles(get, address, requests) for address in costs}
                worst = max(cuts, key=lambda address: cuts[address][1])
                edited = [_after_an_edit(get, worst) for _ in range(EDITS if ABOUT_CARDS.match(route) else 0)]
                cpu, queries = map(max, zip(*costs.values(), strict=True))
                figures[route] = Figures(worst, *cuts[worst], max(edited, default=0), cpu, queries)
    return figures


def _percentiles(get: Callable[[str], float], address: str, requests: int) -> tuple[float, float]:
    cuts = statistics.quantiles([get(address) for _ in range(requests)], n=20, method="inclusive")
    return cuts[9], cuts[18]


def _after_an_edit(get: Callable[[str], float], address: str) -> float:
    from knowledge_base import history
    from knowledge_base.library import live_library

    with live_library().writing():
        history.write(live_library(), "team0/edited", f"# Edited\n\n{time.time()}\n", "process:benchmark", "Edited")
    return get(address)


def apart(url: str, function: Callable[..., Any], *arguments: Any) -> Any:
    """In a process of its own, because Django reads its settings once."""
    os.environ[database.VARIABLE] = url
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def report(engines: dict[str, dict[str, Figures]], shown: int | None) -> bool:
    def slowest(route: str) -> float:
        return max(max(figures[route].p95, figures[route].after_edit) for figures in engines.values())

    routes = sorted(engines["SQLite"], key=slowest, reverse=True)
    print("| Route, at its slowest address |", *(f"{name} p50 / p95 / after an edit |" for name in engines), end=" ")
    print("CPU | Queries |\n|---|" + "---|" * (len(engines) + 2))
    for route in routes[:shown]:
        each = [figures[route] for figures in engines.values()]
        times = (
            f"{one.p50:.0f} / {one.p95:.0f} / {f'{one.after_edit:.0f}' if one.after_edit else '-'} |" for one in each
        )
        print(f"| `{each[0].address}` |", *times, f"{each[0].cpu:.0f} | {each[0].queries} |")
    missed = [route for route in routes if slowest(route) >= TARGET_MS]
    most = max(one.queries for figures in engines.values() for one in figures.values())
    print(f"\nIn ms. {len(routes)} routes, of which {len(missed)} reach {TARGET_MS} ms. At most {most} queries.")
    return not missed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("--postgres", metavar="URL", help="an empty database, or one that this script filled")
    parser.add_argument("--size", type=int, default=10_000, metavar="N", help="runs, and cards")
    parser.add_argument("--requests", type=int, default=20, metavar="N", help="for each address")
    parser.add_argument("--only", default="", metavar="REGEX", help="the routes to time")
    parser.add_argument("--all", action="store_true", help=f"list every route, not the {SLOWEST_SHOWN} slowest")
    given = parser.parse_args()
    os.environ.update(OPWRIGHT_HOME=str(given.folder), OPWRIGHT_REQUESTS_PER_MINUTE="0")
    if not (filled := given.folder / "filled-by-benchmark").exists():
        if given.folder.exists() and any(given.folder.iterdir()):
            parser.error(f"{given.folder} is not empty, and this script has not filled it.")
        apart("", fill, given.size)
        filled.touch()
    engines = {"SQLite": apart("", measure, given.requests, given.only)}
    if given.postgres:
        with tempfile.TemporaryDirectory() as scratch:
            apart(given.postgres, copy_in, apart("", copy_out, Path(scratch, "tables")), Path(scratch, "tables"))
        engines["Postgres"] = apart(given.postgres, measure, given.requests, given.only)
    return 0 if report(engines, None if given.all else SLOWEST_SHOWN) else 1


if __name__ == "__main__":
    sys.exit(main())
