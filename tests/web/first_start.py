"""Spares a test's server the migrations, the index and the example's run, by copying a folder that has them."""

import json
import shutil

from filelock import FileLock

from tests.sharing import common_folder
from tests.web.server import Opwright, Server


def after_first_start(opwright, tmp_path_factory):
    """Leaves the data folder as its first `serve` would, and returns the token and the password for Server."""
    if opwright.database:  # which is not in the folder
        return _start(opwright)
    folder = common_folder(tmp_path_factory) / "first start"
    first, credentials = Opwright(folder, database=""), folder / "credentials.json"
    with FileLock(folder / "lock"):
        if not credentials.exists():
            credentials.write_text(json.dumps(_start(first)))
    shutil.copytree(first.home, opwright.home, symlinks=True)
    return json.loads(credentials.read_text())


def _start(opwright):
    with Server(opwright) as server:
        server.finished(1)
        return {"token": server.token, "password": server.password}
