import signal
import socket

import psutil
import pytest

from tests.web.server import SMALL_MODEL, Server, wait_for
from webapp.runs import examples


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_the_first_start_runs_an_example(server):
    run = server.finished(1)
    assert (run["name"], run["status"], run["failure"]) == ("swiglu", "passed", None)
    assert [phase["status"] for phase in run["phases"]] == ["passed"] * 8
    assert run["cards"]["written"]


@pytest.mark.parametrize("name", ["linear_gelu", "gather"])  # The browser test runs the remaining one.
def test_the_other_examples_pass(server, name):
    run = server.finished(server.launch(examples.source(name)))
    assert (run["status"], run["failure"]) == ("passed", None)


def test_neither_the_web_server_nor_the_worker_loads_torch_or_tilelang(server):
    server.finished(1)
    [gunicorn], [worker] = server.children("gunicorn"), server.children("worker")
    assert server.request("/api/v1/runs/1/download/")[0] == 200
    for process in (psutil.Process(server.process.pid), gunicorn, *gunicorn.children(), worker):
        libraries = [area.path for area in process.memory_maps()]
        assert not [path for path in libraries if "/torch/" in path or "/tilelang/" in path or "/tvm_ffi/" in path]
    [fork_parent] = worker.children()
    assert any("/torch/" in area.path for area in fork_parent.memory_maps())


def test_a_killed_worker_is_restarted_and_its_run_resumes(server):
    run_id = server.launch(SMALL_MODEL)
    wait_for(lambda: len(server.get(f"runs/{run_id}/")["phases"]) > 3)
    [worker] = server.children("worker")
    worker.kill()
    before = server.get(f"runs/{run_id}/")
    assert before["status"] == "running"
    after = server.finished(run_id)
    assert (after["status"], after["attempts"]) == ("passed", 1)
    assert after["phases"][:3] == before["phases"][:3]


def test_a_port_in_use_is_named(opwright):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        done = opwright("serve", "--port", port)
    assert done.returncode == 3
    assert f"port {port}: address already in use" in done.stderr


def assert_stops_whole(server, how, exit_code):
    wait_for(lambda: server.get("runs/1/")["status"] == "running")
    wait_for(lambda: any(worker.children() for worker in server.children("worker")))
    processes = psutil.Process(server.process.pid).children(recursive=True)
    assert server.stop(how) == exit_code
    assert wait_for(lambda: all(map(is_gone, processes)), seconds=30)


def test_stopping_leaves_no_process_behind_and_the_password_is_shown_once(opwright, server):
    with Server(opwright) as first:
        assert first.password != server.password
        assert_stops_whole(first, signal.SIGKILL, -signal.SIGKILL)
    with Server(opwright) as second:
        assert first.password not in second.greeting
        assert "manage.py changepassword admin" in second.greeting
        assert second.get("runs/")["count"] == 1
        assert_stops_whole(second, signal.SIGINT, 0)
