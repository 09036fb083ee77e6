"""Whatever a model does, its run ends with the cause and the server carries on."""

import select
import socket
from contextlib import ExitStack

import pytest

from tests.web.server import SMALL_MODEL, upload

HOG = SMALL_MODEL + "\nheld = [torch.ones(2**28, device='cpu') for _ in range(1000)]\n"
GOOD_CASE = '{"inputs": [{"name": "x", "type": "tensor", "dtype": "float32", "shape": [8]}]}\n'


@pytest.mark.parametrize(
    ("source", "form", "kind", "words"),
    [
        (SMALL_MODEL.replace("x):", "x)"), {}, "syntax", "model.py:5"),
        ("import torch\n", {}, "no_model", "Model"),
        (SMALL_MODEL.replace("torch.relu(x)", "torch.linalg.svdvals(x)"), {}, "unsupported", "model.py:6"),
        (SMALL_MODEL, {"cases": upload("cases.json", GOOD_CASE + '{"inputs": [\n')}, "bad_case", "cases.json:2"),
        (HOG, {}, "memory", "memory"),
        ("import os\nos.abort()\n", {}, "crash", "Aborted"),
    ],
    ids=["syntax", "no model", "not covered", "bad case", "memory hog", "crash"],
)
def test_the_cause_is_named(server, source, form, kind, words):
    run = server.finished(server.launch(source, **form))
    assert (run["status"], run["failure"]["kind"]) == ("failed", kind)
    assert words in f"{run['failure']['place']} {run['failure']['message']}"


@pytest.fixture
def listeners(tmp_path):
    kinds = [
        (socket.AF_INET, socket.SOCK_STREAM, ("127.0.0.1", 0)),
        (socket.AF_INET, socket.SOCK_DGRAM, ("127.0.0.1", 0)),
        (socket.AF_UNIX, socket.SOCK_STREAM, str(tmp_path / "s")),
    ]
    with ExitStack() as stack:
        opened = [stack.enter_context(socket.socket(family, style)) for family, style, _ in kinds]
        for listener, (_, style, address) in zip(opened, kinds, strict=True):
            listener.bind(address)
            if style == socket.SOCK_STREAM:
                listener.listen()
        yield opened


def test_in_no_phase_does_a_model_reach_the_data_folder_or_a_listener(server, listeners):
    database, key, planted = (server.home / name for name in ("opwright.sqlite3", "secret_key", "planted"))
    assert (server.opwright.database or database.stat().st_size) and key.stat().st_size
    attempts = [
        f"open({str(database)!r}, 'rb')",
        f"open({str(key)!r})",
        f"open({str(planted)!r}, 'w')",
        "open(__file__, 'a')",
        *(f"socket.socket({each.family}, {each.type}).connect({each.getsockname()!r})" for each in listeners),
    ]
    source = f"""
import socket
for attempt in {attempts}:
    try:
        eval(attempt)
        print("allowed:", attempt)
    except PermissionError:
        print("denied:", attempt)
{SMALL_MODEL}"""
    run = server.finished(server.launch(source))
    assert run["status"] == "passed"  # After all the runs above, too.
    for phase in (0, 3, 4, 6):  # Those that load the model.
        log = server.request(f"/api/v1/runs/{run['id']}/logs/{phase}/")[1].decode()
        assert all(f"denied: {attempt}" in log for attempt in attempts)
        assert "allowed:" not in log
    assert not planted.exists()
    assert not select.select(listeners, [], [], 0)[0]
