"""`opwright serve` on a data folder of its own, used as an agent and a person at a terminal would use it."""

import json
import os
import re
import subprocess
import sys
import time
from http.client import HTTPConnection
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlencode

OPWRIGHT = [sys.executable, str(Path(__file__).resolve().parent.parent / "manage.py")]


class Server:
    def __init__(self, home: Path) -> None:
        self.bundle, self.index = home / "knowledge/bundle", home / "knowledge/index"
        self._options: dict[str, Any] = {"env": os.environ | {"OPWRIGHT_HOME": str(home)}, "text": True}

    def __enter__(self) -> Self:
        self._process = subprocess.Popen([*OPWRIGHT, "serve", "--port", "0"], stdout=subprocess.PIPE, **self._options)
        assert self._process.stdout
        self._port = int(re.findall(r":(\d+)/", self._process.stdout.readline())[0])
        next(line for line in self._process.stdout if "Ctrl-C" in line)
        self._token = subprocess.check_output([*OPWRIGHT, "token", "create", "admin"], **self._options).strip()
        # The first start runs an example, which would take the cores from what is measured.
        while self.request("runs/")["results"][0]["status"] in ("queued", "running"):
            time.sleep(0.5)
        return self

    def __exit__(self, *_: object) -> None:
        self._process.terminate()
        self._process.communicate()

    def knowledge(self, verb: str, *arguments: str) -> Any:
        """An ingest that refuses some files exits with 1, and still has an answer."""
        command = [*OPWRIGHT, "knowledge", verb, "--json", *arguments]
        return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=False, **self._options).stdout)

    def search(self, text: str) -> Any:
        return self.request(f"knowledge/search/?{urlencode({'q': text})}")

    def request(self, path: str, document: object = None) -> Any:
        """On a new connection each time."""
        connection = HTTPConnection("127.0.0.1", self._port, timeout=120)
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": "application/json", "Connection": "close"}
        body = json.dumps(document) if document else None
        connection.request("POST" if body else "GET", f"/api/v1/{path}", body, headers)
        with connection.getresponse() as response:
            if response.status >= 300:
                raise RuntimeError(f"{path} answered {response.status}: {response.read(500)!r}")
            return json.load(response)
