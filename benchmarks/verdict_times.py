"""Times a verdict on a small candidate, from its submission to its answer, by REST, by MCP and by `opwright verify`.

Usage: python -m benchmarks.verdict_times [--rounds N]

It starts its own server and worker. Every candidate has a kernel that no cache holds. CPU time is the whole machine's,
so run it on an idle one.
"""

import argparse
import json
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple
from urllib.request import ProxyHandler, Request, build_opener

import psutil
from django.conf import settings

from tests.web.server import Opwright, Server, upload, wait_for

MODEL = """import torch


class Model(torch.nn.Module):
    def forward(self, x):
        return torch.relu(3 * x)


def get_input_groups():
    return [[torch.randn(shape)] for shape in [(33, 1000), (7,), (4, 16, 129), (128, 512), (100_003,)]]
"""
CANDIDATE = """import tilelang
import tilelang.ascend.language as T
import torch

TILE, CORES = 2048, 8


@tilelang.jit(target="ascend")
def build(n=None):
    n = n or T.dynamic("n", "int64")

    @T.prim_func
    def scale_{number}(x: T.Tensor((n,), "float32"), y: T.Tensor((n,), "float32")):
        with T.Kernel(CORES) as core:
            x_ub = T.alloc_shared((TILE,), "float32")
            y_ub = T.alloc_shared((TILE,), "float32")
            for step in T.serial(T.ceildiv({tiles} - core, CORES)):
                start = T.int64(step * CORES + core) * TILE
                count = T.alloc_var("int32", init=T.min(n - start, TILE))
                factor = T.alloc_var("float32", init={factor})
                T.copy(x[start : start + count], x_ub[0:count])
                with T.SimdVF():
                    every = T.simd.pset(32)
                    for i in T.serial(TILE // 64):
                        scaled = T.simd.vmuls(T.simd.vld(x_ub[i * 64]), factor, every)
                        T.simd.vsts(y_ub[i * 64], T.simd.vmaxs(scaled, 0.0, every), every)
                T.copy(y_ub[0:count], y[start : start + count])

    return scale_{number}


class ModelNew(torch.nn.Module):
    def forward(self, x):
        y = torch.empty_like(x)
        if x.numel():
            build({size})(x.view(-1), y.view(-1))
        return y
"""
RIGHT = {"tiles": "T.ceildiv(n, TILE)", "factor": "3.0", "size": ""}
KERNELS = count()


class Scenario(NamedTuple):
    title: str
    changes: dict[str, str]
    kind: str | None  # of the failure that it must end in


SCENARIOS = [
    Scenario("Passes: 5 cases and unseen sizes", {}, None),
    Scenario("The tail is unwritten", {"tiles": "n // TILE"}, "unwritten"),
    Scenario("One core's results are wrong", {"factor": "T.if_then_else(core == 3, 2.0, 3.0)"}, "precision"),
    Scenario("Passes, with sizes compiled in", {"size": "x.numel()"}, None),
    Scenario("Wrong, with sizes compiled in", {"size": "x.numel()", "factor": "2.0"}, "precision"),
]
Submit = Callable[[], dict[str, Any]]  # returns the answer


def by_rest(server: Server, code: str) -> Submit:
    """A new run, so the task is loaded too. The clock stops when the run has ended."""
    return lambda: server.finished(server.launch(MODEL, candidate=upload("model_new_tilelang.py", code)))


def by_mcp(server: Server, code: str) -> Submit:
    """The next attempt of an open task."""
    run = server.launch(MODEL, author="outside")
    server.finished(run)
    return partial(call_tool, server, "submit_candidate", id=run, code=code)


def by_command(server: Server, code: str) -> Submit:
    """The command is its own worker, so it starts cold."""
    folder = server.home.parent
    (folder / "model.py").write_text(MODEL)
    (folder / "model_new_tilelang.py").write_text(code)
    return lambda: json.loads(server.opwright("verify", "model.py", "model_new_tilelang.py", "--json").stdout)


def call_tool(server: Server, name: str, **arguments: object) -> dict[str, Any]:
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, "arguments": arguments}}
    headers = {"Authorization": f"Bearer {server.token}", "Content-Type": "application/json"}
    with build_opener(ProxyHandler({})).open(
        Request(f"{server.url}/mcp", json.dumps(message).encode(), headers)
    ) as reply:
        return json.loads(json.load(reply)["result"]["content"][0]["text"])


def settle(server: Server) -> None:
    wait_for(lambda: all(run["status"] not in ("queued", "running") for run in server.get("runs/")["results"]))


def cpu_seconds() -> float:
    times = psutil.cpu_times()
    return times.user + times.system


def measure(server: Server, prepare: Callable[[Server, str], Submit], scenario: Scenario) -> tuple[float, float]:
    submit = prepare(server, CANDIDATE.format(number=next(KERNELS), **RIGHT | scenario.changes))
    settle(server)
    began, spent = time.monotonic(), cpu_seconds()
    answer = submit()
    measured = time.monotonic() - began, cpu_seconds() - spent
    kind = (answer.get("failure") or {}).get("kind")
    if (answer["status"], kind) != ("failed" if scenario.kind else "passed", scenario.kind):
        raise RuntimeError(f"{scenario.title}: the answer was {answer}")
    return measured


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    settings.configure()  # for the encoder of uploads
    with tempfile.TemporaryDirectory() as folder, Server(Opwright(Path(folder))) as server:
        measure(server, by_rest, SCENARIOS[0])  # warms the worker
        print("| Candidate | Entrance | Median s | Longest s | Median CPU s |\n|---|---|---|---|---|")
        for scenario in SCENARIOS:
            for entrance, prepare in {"MCP": by_mcp, "REST": by_rest, "`verify`, cold": by_command}.items():
                wall, cpu = zip(*(measure(server, prepare, scenario) for _ in range(rounds)), strict=True)
                figures = " | ".join(f"{x:.1f}" for x in (statistics.median(wall), max(wall), statistics.median(cpu)))
                print(f"| {scenario.title} | {entrance} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
