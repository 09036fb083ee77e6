"""Measures ingest, search and edits through a real `opwright serve`, and prints a Markdown table.

Usage: python benchmarks/knowledge_scale.py FOLDER... --queries FILE.jsonl [--cards N]

The cards are an even sample of the folders' Markdown files. If there are too few files, they are copied in again
under other paths, which gives realistic postings but no new words.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from pathlib import Path
from uuid import uuid4

from knowledge_server import Server

REPEATS = 9
SEARCHES = 300
PAUSE_BETWEEN_SEARCHES = 0.1

Row = tuple[str, str]


def lay_out(folders: list[Path], count: int, corpus: Path) -> Row:
    files = [(folder, path) for folder in folders for path in sorted(folder.rglob("*.md"))]
    files = [(folder, path) for folder, path in files if is_card(path.relative_to(folder))]
    step, size = max(len(files) / count, 1), 0
    for number in range(count):
        copy, place = divmod(int(number * step), len(files))
        folder, path = files[place]
        target = corpus / f"copy{copy}" / folder.name / path.relative_to(folder)
        target.parent.mkdir(parents=True, exist_ok=True)
        size += target.write_bytes(path.read_bytes())
    return "Files (distinct), MB", f"{count:,} ({min(count, len(files)):,}), {size / 1e6:.0f}"


def is_card(path: Path) -> bool:
    return path.name not in ("index.md", "log.md") and not any(part.startswith(".") for part in path.parts)


def timed(action: Callable[..., object], *arguments: object) -> float:
    started = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - started


def percentiles(seconds: list[float]) -> str:
    cuts = statistics.quantiles(seconds, n=20, method="inclusive")
    return f"{cuts[9] * 1e3:.0f} / {cuts[18] * 1e3:.0f} / {max(seconds) * 1e3:.0f} ms"


def spread(seconds: list[float]) -> str:
    return f"{statistics.median(seconds):.2f} / {max(seconds):.2f} s"


def under_load(server: Server, queries: Iterator[str], verb: str, *arguments: str) -> Iterator[Row]:
    """Time a command while searching. A search that fails ends the benchmark."""
    searches = []
    with ThreadPoolExecutor(1) as thread:
        command = thread.submit(timed, server.knowledge, verb, *arguments)
        while not command.done():
            searches.append(timed(server.search, next(queries)))
            time.sleep(PAUSE_BETWEEN_SEARCHES)
    yield f"`knowledge {verb}`, until all is searchable", f"{command.result():.1f} s"
    yield "HTTP search meanwhile, p50 / p95 / worst", f"{percentiles(searches)} ({len(searches)} searches)"


def until_searchable(server: Server, edit: Callable[[str], None]) -> float:
    """From the start of an edit that adds a new word, until a search finds the word."""
    word = uuid4().hex.translate(str.maketrans("0123456789", "ghjklmnpqr"))
    started = time.perf_counter()
    edit(word)
    while not server.search(word)["total"]:
        if time.perf_counter() - started > 120:
            raise TimeoutError("An edit never became searchable.")
        time.sleep(0.02)
    return time.perf_counter() - started


def edits(server: Server, team: Path) -> Iterator[Row]:
    """Each edit is in the folder with the most cards, whose index.md costs the most to keep."""
    crowded = max((path.parent for path in server.bundle.rglob("index.md")), key=lambda f: len(list(f.iterdir())))
    name = str(crowded.relative_to(server.bundle) / "edited.md")
    git(team.parent, "init", str(team))
    git(server.bundle, "init")

    def by_pull(word: str) -> None:
        (team / name).parent.mkdir(parents=True, exist_ok=True)
        for number in range(20):
            (team / name).with_stem(f"pulled{number}").write_text(f"# Pulled\n\n{word}\n")
        git(team, "add", ".")
        git(team, "commit", "-m", "Edit")
        git(server.bundle, "pull", str(team))

    def on_disk(word: str) -> None:
        (server.bundle / name).write_text(f"# {word}\n")

    for how, edit in (
        ("over REST", lambda word: server.request("knowledge/ingest/", {"name": name, "text": f"# {word}\n"})),
        ("on disk", on_disk),
        ("of 20 cards by `git pull`", by_pull),
    ):
        yield (
            f"Edit {how} to searchable, median / worst",
            spread([until_searchable(server, edit) for _ in range(REPEATS)]),
        )


def git(folder: Path, *arguments: str) -> None:
    identity = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid"]
    subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True)


def commands(server: Server, queries: Iterator[str]) -> str:
    return spread([timed(server.knowledge, "search", "--", next(queries)) for _ in range(REPEATS)])


def measure(folders: list[Path], count: int, queries: Iterator[str], scratch: Path) -> Iterator[Row]:
    yield lay_out(folders, count, scratch / "corpus")
    with Server(scratch / "home") as server:
        before = server.search("")["total"]
        yield from under_load(server, queries, "ingest", str(scratch / "corpus"))
        yield "Cards that it made searchable", f"{server.search('')['total'] - before:,}"
        yield from under_load(server, queries, "reindex")
        searches = [timed(server.search, next(queries)) for _ in range(SEARCHES)]
        yield "HTTP search with a token, p50 / p95 / worst", percentiles(searches)
        yield "Command-line search, median / worst", commands(server, queries)
        yield from edits(server, scratch / "team")
        yield "Index on disk", f"{sum(path.stat().st_size for path in server.index.iterdir()) / 1e6:.0f} MB"
    yield "Command-line search with no server running, median / worst", commands(server, queries)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, metavar="FOLDER")
    parser.add_argument("--queries", type=Path, required=True, help='JSON lines, each with a "query"')
    parser.add_argument("--cards", type=int, default=10_000, metavar="N")
    arguments = parser.parse_args()
    queries = [json.loads(line)["query"] for line in arguments.queries.read_text().splitlines() if line.strip()]
    print(f"| | {arguments.cards:,} cards |\n|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for name, figure in measure(arguments.folders, arguments.cards, cycle(queries), Path(scratch)):
            print(f"| {name} | {figure} |", flush=True)


if __name__ == "__main__":
    main()
