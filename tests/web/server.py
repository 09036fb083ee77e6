"""A real `opwright serve` on a free port, with a data folder of its own."""

import json
import os
import re
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import psutil
import psycopg
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test.client import BOUNDARY, MULTIPART_CONTENT, encode_multipart

from tests.postgres import database_beside

ROOT = Path(__file__).parents[2]
MANAGE = [sys.executable, str(ROOT / "manage.py")]
SMALL_MODEL = """\
import torch


class Model(torch.nn.Module):
    def forward(self, x):
        return torch.relu(x) * 2


def get_inputs():
    return [torch.randn(33, 100)]
"""


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return value


def upload(name, text=SMALL_MODEL):
    return SimpleUploadedFile(name, text.encode() if isinstance(text, str) else text)


class Opwright:
    """The command, run as a user would, from a folder outside the checkout."""

    def __init__(self, folder, program=MANAGE, database=None, **settings):
        """`database` is a URL, or "" for SQLite. By default it is a new one of the kind that the tests use."""
        if database is None and (database := os.environ.get("OPWRIGHT_DATABASE_URL", "")):
            database = database_beside(database)
        self.home, self.program, self.database = folder / "data folder", program, database
        environment = {name: value for name, value in os.environ.items() if name != "DJANGO_SETTINGS_MODULE"}
        environment |= {"OPWRIGHT_DATABASE_URL": database, **settings}
        self.options = {"cwd": folder, "env": environment | {"OPWRIGHT_HOME": str(self.home)}, "text": True}

    def __call__(self, *arguments):
        return subprocess.run([*self.program, *arguments], capture_output=True, timeout=300, **self.options)

    def rows(self, query):
        if self.database:
            with psycopg.connect(self.database) as connection:
                return connection.execute(query).fetchall()
        with closing(sqlite3.connect(self.home / "opwright.sqlite3")) as connection:
            return connection.execute(query).fetchall()

    def start(self, *arguments):
        return subprocess.Popen([*self.program, *arguments], stdout=subprocess.PIPE, **self.options)


class Server:
    def __init__(self, opwright, *arguments, token=None, password=None):
        self.opwright, self.home = opwright, opwright.home
        self._password, self.token = password, token or opwright("token", "create", "engineer").stdout.strip()
        self.process = opwright.start("serve", "--port", "0", *arguments)
        self.greeting = ""
        while "Ctrl-C" not in self.greeting:
            line = self.process.stdout.readline()
            assert line, f"The server ended after saying: {self.greeting}"
            self.greeting += line
        self.port = int(re.search(r"http://127.0.0.1:(\d+)/", self.greeting)[1])
        self.url = f"http://127.0.0.1:{self.port}"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        self.process.stdout.close()
        return self.process.wait(30)

    @property
    def password(self):
        return self._password or re.search(r"Password: +(\S+)", self.greeting)[1]

    def children(self, word):
        return [child for child in psutil.Process(self.process.pid).children() if word in child.cmdline()]

    def request(self, path, form=None):
        connection = HTTPConnection("127.0.0.1", self.port, timeout=60)
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": MULTIPART_CONTENT}
        connection.request(
            "GET" if form is None else "POST", path, (form and encode_multipart(BOUNDARY, form)) or None, headers
        )
        with connection.getresponse() as response:
            return response.status, response.read()

    def get(self, path):
        status, body = self.request(f"/api/v1/{path}")
        assert status == 200, body
        return json.loads(body)

    def launch(self, source=SMALL_MODEL, **form):
        status, body = self.request("/api/v1/runs/", {"model": upload("model.py", source), **form})
        assert status == 201, body
        return json.loads(body)["id"]

    def finished(self, run_id):
        wait_for(lambda: self.get(f"runs/{run_id}/")["status"] not in ("queued", "running"))
        return self.get(f"runs/{run_id}/")
