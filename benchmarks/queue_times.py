"""Times launch to first phase, cancel to the last job's death, and the fleet page, with 10,000 finished runs.

Usage: python -m benchmarks.queue_times [--rounds N]

It starts its own servers, workers and Postgres, and prints a Markdown table of milliseconds.
"""

import argparse
import os
import signal
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from django.conf import settings

from tests.fleet.cluster import Cluster, jobs_of
from tests.postgres import Postgres

FINISHED = 10_000
ENDLESS = "print('Looping.')\nwhile True:\n    pass\n"
FILL = f"""
from webapp.fleet.models import Lease
from webapp.runs.models import Phase, Run
first = Run.objects.get()
fields = {{name: getattr(first, name) for name in ("name", "owner", "request_json", "result_json")}}
runs = Run.objects.bulk_create(Run(status="passed", **fields) for _ in range({FINISHED}))
Lease.objects.bulk_create(Lease(run=run, device="gone", ended=run.created) for run in runs)
for number in range(8):
    Phase.objects.bulk_create(Phase(run=run, number=number, status="passed", seconds=1, files=[]) for run in runs)
"""


def until(condition: Callable[[], object], since: float) -> float:
    while not condition():
        if time.monotonic() > since + 120:
            raise TimeoutError
        time.sleep(0.01)
    return 1000 * (time.monotonic() - since)


class Bench:
    def __init__(self, cluster: Cluster) -> None:
        self.cluster, self.times = cluster, defaultdict[str, list[float]](list)
        cluster.start_server()
        self.server = cluster.server
        cluster.act("cancel", 1)
        cluster.web("shell", "--command", FILL).check_returncode()

    def without_a_worker(self) -> None:
        run_id, began = self.server.launch(ENDLESS), time.monotonic()
        self.cluster.act("cancel", run_id)
        self.times["Cancel of a queued run"].append(until(lambda: True, began))

    def on_a_worker(self, kind: str, worker: subprocess.Popen[str]) -> None:
        began = time.monotonic()
        run_id = self.server.launch(ENDLESS)
        self.times[f"Launch to first phase, {kind}"].append(until(lambda: self._run(run_id)["phases"], began))
        self._cancel(run_id, kind, worker)
        began = time.monotonic()
        self.server.get("fleet/")
        self.times["GET /api/v1/fleet/"].append(until(lambda: True, began))

    def on_the_command_line(self) -> None:
        (self.cluster.folder / "web/endless.py").write_text(ENDLESS)
        command = self.cluster.web.start("generate", "endless.py")
        until(lambda: self.cluster.count("fleet_lease WHERE ended IS NULL"), time.monotonic())
        self._cancel(self.server.get("runs/")["results"][0]["id"], "command line", command)
        command.communicate()

    def _cancel(self, run_id: int, kind: str, worker: subprocess.Popen[str]) -> None:
        until(lambda: b"Looping." in self.server.request(f"/api/v1/runs/{run_id}/logs/0/")[1], time.monotonic())
        began = time.monotonic()
        self.cluster.act("cancel", run_id)
        held = "fleet_lease WHERE ended IS NULL"
        took = until(lambda: not jobs_of(worker) and not self.cluster.count(held), began)
        self.times[f"Cancel to no job and a free device, {kind}"].append(took)

    def _run(self, run_id: int) -> dict[str, object]:
        return self.server.get(f"runs/{run_id}/")


def measure(database: str, rounds: int) -> dict[str, list[float]]:
    with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder), database) as cluster:
        bench = Bench(cluster)
        for _ in range(rounds):
            bench.without_a_worker()
        hosts = {"local worker": cluster.web} | ({"remote worker": cluster.host("remote")} if database else {})
        for kind, host in hosts.items():
            worker = cluster.workers[kind] = host.start("worker")
            until(lambda: cluster.count("fleet_worker WHERE reaches_web"), time.monotonic())
            for _ in range(rounds):
                bench.on_a_worker(kind, worker)
            worker.send_signal(signal.SIGTERM)
            worker.wait()
        for _ in range(max(1, rounds // 5)):
            bench.on_the_command_line()
        return bench.times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=20)
    rounds = parser.parse_args().rounds
    settings.configure()  # for the encoder of uploads
    os.environ["OPWRIGHT_REQUESTS_PER_MINUTE"] = "0"
    with Postgres() as postgres:
        results = [measure("", rounds), measure(postgres.new_database(), rounds)]
    print("| Median / worst, in ms | SQLite | Postgres |\n|---|---|---|")
    for name in sorted(results[1]):
        cells = [f"{statistics.median(r[name]):.0f} / {max(r[name]):.0f}" if name in r else "" for r in results]
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
