"""Runs TileLang's own Ascend tests, unedited, under `opwright emulate`, and prints how many pass and what is left.

    python benchmarks/upstream_tests.py UNPACKED_ARCHIVE [--results FILE] [--failures] [--limit SECONDS] [PATH ...]

A test counts if it launched a kernel, or failed after reaching for the device. Results are appended to FILE as they
come, and a second run carries on from there.
"""

import argparse
import os
import re
import subprocess
import sys
from collections import Counter, defaultdict
from pathlib import Path

from upstream_results import Result, load, save

SUITES = ["examples/ascend", "testing/ascend"]
# A file of compiler tests that has none of these words cannot launch a kernel.
MAY_LAUNCH = re.compile(r"\bnpu\b|torch_npu|tilelang\.(?:compile|jit)|^from examples?[._]", re.MULTILINE)
PTO = re.compile(r"(?:^|[/_])pto[/_]")
COLUMNS = ["passed", "not modelled", "failed"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("source", type=Path, help="TileLang's unpacked source archive")
    parser.add_argument("paths", nargs="*", default=SUITES, help="folders or files in it (default: both suites)")
    parser.add_argument("--results", type=Path, default=Path("upstream_tests.jsonl"))
    parser.add_argument("--failures", action="store_true", help="run again the tests that did not pass")
    parser.add_argument("--limit", type=float, default=900, help="seconds for one test (default: 900)")
    options = parser.parse_intermixed_args()
    files = [file for path in options.paths for file in test_files(options.source, path)]
    if not files:
        parser.error(f"{options.source} has no tests in {', '.join(options.paths)}")
    results = options.results.resolve()
    if options.failures:
        kept = [
            result
            for result in load(results).values()
            if result.outcome in ("passed", "skipped") or result.name.partition("::")[0] not in files
        ]
        results.write_bytes(b"")
        save(results, *kept)
    run(options.source, files, results, options.limit)
    return report(list(load(results).values()))


def test_files(source: Path, path: str) -> list[str]:
    found = [source / path] if (source / path).is_file() else sorted((source / path).rglob("test_*.py"))
    names = {file: file.relative_to(source).as_posix() for file in found}
    return [
        name
        for file, name in names.items()
        if not PTO.search(name) and (name.startswith("examples/") or MAY_LAUNCH.search(file.read_text("utf-8")))
    ]


def run(source: Path, files: list[str], results: Path, limit: float) -> None:
    """A test that ends its process keeps the failure saved as it began, and the next process goes on from there."""
    here = Path(__file__).resolve().parent
    command = [sys.executable, "-m", "generator.emulator", str(here / "upstream_session.py"), str(results), str(limit)]
    search_path = os.pathsep.join(filter(None, [str(here.parent), os.environ.get("PYTHONPATH")]))
    settings = {"PYTHONPATH": search_path, "PYTHONDONTWRITEBYTECODE": "1", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    # The archive's own `tilelang` folder is not built, and must not shadow the installed one.
    settings["PYTHONSAFEPATH"] = "1"
    while True:
        done = len(load(results))
        if not subprocess.run([*command, *files], cwd=source, env=os.environ | settings).returncode:
            return
        if len(load(results)) == done:
            sys.exit("pytest stopped before it ran any test.")


def report(results: list[Result]) -> int:
    counted = [result for result in results if result.on_device and result.outcome != "skipped"]
    folders: dict[str, Counter[str]] = defaultdict(Counter)
    for result in sorted(counted, key=lambda result: result.name):
        folders[result.name.partition("::")[0].rpartition("/")[0]][result.outcome] += 1
    folders["All"] = total = Counter(result.outcome for result in counted)
    print("\nEmulated, not run on an NPU.\n\n| Folder | Tests | Pass | Not modelled | Fail |\n|---|---|---|---|---|")
    for folder, counts in folders.items():
        print(f"| {folder} | {counts.total()} | {' | '.join(str(counts[column]) for column in COLUMNS)} |")
    others = [result for result in results if result not in counted]
    print(f"\n{sum(result.launches for result in counted)} launches. Not counted: {dict(_outcomes(others))}")
    _list("What is left", [result for result in counted if result.outcome != "passed"])
    _list("Skipped, or failed without the device", [result for result in others if result.outcome != "passed"])
    return 1 if total["failed"] else 0


def _outcomes(results: list[Result]) -> Counter[str]:
    return Counter(result.outcome for result in results)


def _list(title: str, results: list[Result]) -> None:
    by_reason = defaultdict(list)
    for result in results:
        by_reason[f"{result.outcome}: {result.reason}"].append(result.name)
    print(f"\n{title}: {len(results)}")
    for reason, names in by_reason.items():
        print(f"  {reason}", *names, sep="\n    ")


if __name__ == "__main__":
    sys.exit(main())
