"""Whatever a model does, its run ends with the cause and the server carries on."""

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


def test_a_model_cannot_read_the_database_or_the_secret_key(server):
    paths = [server.home / "opwright.sqlite3", server.home / "secret_key"]
    assert all(path.stat().st_size for path in paths)
    source = f"""
for path in {[str(path) for path in paths]}:
    try:
        print("read", open(path, "rb").read(100))
    except PermissionError:
        print("denied", path)
{SMALL_MODEL}"""
    run = server.finished(server.launch(source))
    log = server.request(f"/api/v1/runs/{run['id']}/logs/0/")[1].decode()
    assert all(f"denied {path}" in log for path in paths)
    assert "read b" not in log
    assert run["status"] == "passed"  # After all the runs above, too.
