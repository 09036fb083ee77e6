"""A web server and workers as real processes, each with a data folder of its own, that share one Postgres."""

import json
from contextlib import suppress

import psutil

from tests.postgres import free_port
from tests.web.server import Opwright, Server, wait_for

LEASE_SECONDS = 10


def kill_whole(process):
    with suppress(psutil.NoSuchProcess):
        for each in [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                each.kill()
    process.communicate()


def jobs_of(worker):
    """What a worker's fork parent has started."""
    with suppress(psutil.NoSuchProcess):
        return [job for parent in psutil.Process(worker.pid).children() for job in parent.children(recursive=True)]
    return []


class Cluster:
    def __init__(self, folder, database, **settings):
        self.folder, self.port, self.workers = folder, str(free_port()), {}
        self.settings = {"database": database, "OPWRIGHT_LEASE_SECONDS": str(LEASE_SECONDS)} | settings
        self.web = self.host("web", remote=False)
        self.server = self.token = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in [*self.workers.values(), *([self.server.process] if self.server else [])]:
            kill_whole(process)

    def host(self, name, remote=True):
        (self.folder / name).mkdir(exist_ok=True)
        url = f"http://127.0.0.1:{self.port}" if remote else ""
        return Opwright(self.folder / name, OPWRIGHT_WORKER_NAME=name, OPWRIGHT_WEB_URL=url, **self.settings)

    def start_server(self):
        self.server = Server(self.web, "--no-worker", "--port", self.port)
        self.token = self.server.token = self.token or self.web("token", "create", "admin").stdout.strip()

    def start_worker(self, name, *arguments):
        self.workers[name] = self.host(name).start("worker", *arguments)

    def act(self, verb, run_id):
        status, body = self.server.request(f"/api/v1/runs/{run_id}/{verb}/", {})
        assert status == 200, body
        return json.loads(body)

    def count(self, rows):
        return self.web.rows(f"SELECT count(*) FROM {rows}")[0][0]

    def holder(self, run_id):
        """Waits until a worker holds the run, and returns its name."""
        query = f"SELECT worker_name FROM fleet_lease WHERE run_id = {run_id} AND ended IS NULL"
        return wait_for(lambda: self.web.rows(query))[0][0]
