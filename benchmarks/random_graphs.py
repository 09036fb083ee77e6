"""Compiles random graphs, runs their kernels on the emulator and compares them with PyTorch.

python -m benchmarks.random_graphs FIRST LAST [--interpreted]
"""

import argparse
import sys
import tempfile
import traceback
import warnings
from collections import Counter
from contextlib import suppress
from pathlib import Path

from generator.emulator import emulate
from tests.compiler.random_graphs import check, random_graph


def outcome(seed: int, interpreted: bool) -> str:
    """Prints the graph unless it passes."""
    graph = random_graph(seed)
    with tempfile.TemporaryDirectory() as folder:
        try:
            if (detail := check(graph, Path(folder) / "task", interpreted)) is None:
                return "passed"
            result = "refused"
        except Exception as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            result = "failed"
            detail = f"{Path(frame.filename).name}:{frame.lineno}: {type(error).__name__}: {error}"
    calls = "; ".join(", ".join(f"{str(x.dtype)[6:]}{list(x.shape)}" for x in call) for call in graph.calls)
    steps = graph.source.partition("def forward(self, x, y):\n")[2]
    print(f"Seed {seed} {result}: {' '.join(detail.split())[:300]}\n    {calls}\n{steps}", end="", flush=True)
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int)
    parser.add_argument("last", type=int)
    parser.add_argument("--interpreted", action="store_true", help="run the lowered program, and build no kernel")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    emulate.install(device="cpu")
    counts: Counter[str] = Counter()
    with suppress(KeyboardInterrupt):  # a run that is stopped still gives its counts
        for seed in range(options.first, options.last + 1):
            counts[outcome(seed, options.interpreted)] += 1
    print(", ".join(f"{counts[result]} {result}" for result in ("passed", "refused", "failed")))
    sys.exit(counts["failed"] > 0)


if __name__ == "__main__":
    main()
