"""Times the archive with many tasks, in a data folder of its own: python benchmarks/archive_scale.py [--tasks N]

Each task is a shipped task's documents and code, around a model of three operators drawn at random.
"""

import os
import random
import statistics
import tempfile
import time
from argparse import ArgumentParser

from webapp import home

OPERATORS = [
    "relu", "gelu", "silu", "tanh", "exp", "rsqrt", "abs", "sum", "mean", "amax", "softmax", "matmul", "gather", "sort",
    "layer_norm", "cumsum", "where", "clamp", "sigmoid", "index_select",
]  # fmt: skip
REPEATS = 40


def files_of(count):
    from io import BytesIO

    from knowledge_base.ingest.sources import File
    from webapp.archive import regenerate, shipped

    bases = [regenerate.contents_of(shipped.SOURCE / task.name) for task in shipped.catalog().values()]
    draw = random.Random(0)
    for number in range(count):
        operators = draw.sample(OPERATORS, 3)
        calls = "".join(f".{name}(y)" for name in operators)
        model = f"class Model:\n    def forward(self, x, y):\n        return x{calls} * {number}\n"
        base = draw.choice(bases)
        kept = {name: base[name] for name in base if name.endswith((".asc", "DESIGN.md")) or "tile_level" in name}
        for name, content in (kept | {"model.py": model.encode(), "notes.md": base["trace.md"]}).items():
            yield File(f"{'_'.join(operators)}_{number}/{name}", lambda content=content: BytesIO(content))


def report(label, action):
    action()
    times = []
    for _ in range(REPEATS):
        started = time.perf_counter()
        action()
        times.append(1000 * (time.perf_counter() - started))
    print(f"{label:62} p50 {statistics.median(times):5.1f} ms   p95 {statistics.quantiles(times, n=20)[-1]:5.1f} ms")


def measure(count):
    from django.test import Client

    from webapp.accounts.users import get_or_create_user
    from webapp.archive import importing, similarity
    from webapp.archive.models import ArchivedTask

    started = time.perf_counter()
    added = importing.import_tasks([list(files_of(count))], "benchmark").added
    print(f"Imported and indexed {added:,} tasks in {time.perf_counter() - started:.0f} s")
    client, task = Client(SERVER_NAME="localhost"), ArchivedTask.objects.earliest("pk")
    client.force_login(get_or_create_user("benchmark"))

    def get(address):
        assert client.get(address).status_code == 200, address

    for query in ("", "?page=300", "?operator=softmax&paradigm=Reduction", "?q=softmax tail tile", "?q=尾块对齐"):
        for address in (f"/archive/{query}", f"/api/v1/archive/{query}"):
            report(address, lambda address=address: get(address))
    report("A task's page", lambda: get(task.get_absolute_url()))
    report("Similar tasks, for phase 0", lambda: similarity.similar_tasks(task.record.profile, "ascend950"))


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=10_000)
    with tempfile.TemporaryDirectory() as folder:
        os.environ |= {"OPWRIGHT_HOME": folder, "OPWRIGHT_REQUESTS_PER_MINUTE": "100000"}
        home.set_up()
        measure(parser.parse_args().tasks)
