"""Runs in real containers. They are in one file so that parallel test workers share one engine and one build."""

import json
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import pytest

from generator import workflow
from generator.contract import Device, FailureError
from generator.sandbox import GIB, CancelledError, ContainerSettings, system
from generator.sandbox.containers import inside
from generator.sandbox.containers.options import ENTRY
from tests.containers import images
from tests.sandbox.npu_host import DEVICES_SEEN, make_host

MIB = 2**20
MODEL = """
import torch


class Model(torch.nn.Module):
    def forward(self, x):
        return torch.tanh(x) * 1.5


def get_inputs():
    return [torch.randn(5, 37)]
"""
SPIN = "open('started', 'w').close()\nwhile True: time.sleep(0.05)"
ERRORS = """
import errno
def error_of(path, mode="r"):
    try:
        open(path, mode).close()
    except OSError as error:
        return errno.errorcode[error.errno]
"""


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def failure_of(run, source, **options):
    with pytest.raises(FailureError) as caught:
        run(source, **options)
    return caught.value.failure


def containers(engine, run, **options):
    return engine.containers.list(filters={"name": run.sandbox.name}, sparse=True, **options)


def test_a_run_passes_in_a_container(new_run, engine, tmp_path):
    run = new_run()
    (tmp_path / "model.py").write_text(MODEL)
    (run.folder / "input").rmdir()
    workflow.start(run.folder, workflow.stage_task(tmp_path / "model.py", None, run.folder))
    with run.sandbox:
        outcome = workflow.run_all(workflow.Context("1", run.folder, run.sandbox, cache=run.cache))
        assert (outcome.status, outcome.failure) == ("passed", None)
        assert len(containers(engine, run)) == 1
    assert outcome.cases.passed == 1 and list(run.cache.glob("*/*.so"))
    assert containers(engine, run, all=True) == []


def test_the_container_is_shut_in(new_run, engine):
    run = new_run(processes=200, memory_bytes=3 * GIB)
    secrets = [run.cache.parent / "secret_key", run.folder.with_name("2") / "model.py"]
    reference, built = run.folder / "scratch" / "reference" / "expected", run.cache / "kernel.so"
    for path in (*secrets, reference, built):
        path.parent.mkdir(exist_ok=True, parents=True)
        path.write_text("private")
    probes = [(path, "r") for path in (*secrets, reference, built)] + [(built, "w")]
    source = ERRORS + f"result = [error_of(*probe) for probe in {[(str(path), mode) for path, mode in probes]}]"
    assert run(source, readable=[*secrets, built]) == ["ENOENT", "ENOENT", "EACCES", None, "EROFS"]

    # The first process has none of a job's own confinement, so it shows what the container does.
    container = engine.containers.get(run.sandbox.name)
    process = Path(f"/proc/{container.attrs['State']['Pid']}")
    status = dict(line.split(":\t") for line in (process / "status").read_text().splitlines())
    assert set(status["Uid"].split()) == {"10001"}
    assert (int(status["CapBnd"], 16), status["NoNewPrivs"]) == (0, "1")
    assert [line.split()[0] for line in (process / "net/dev").read_text().splitlines()[2:]] == ["lo:"]
    assert os.statvfs(process / "root").f_flag & os.ST_RDONLY
    mounts = {Path(mount["Destination"]): mount["RW"] for mount in container.attrs["Mounts"] if mount["Type"] == "bind"}
    assert mounts == {run.folder: False, run.cache: False, run.folder / "scratch": True}
    assert (container.attrs["HostConfig"]["PidsLimit"], container.attrs["HostConfig"]["Memory"]) == (200, 3 * GIB)

    run("for _ in range(1500): os.mkdir('a'); os.chdir('a')")
    assert "nested folders" in failure_of(run, "result = 1").message
    workflow.remove_tree(run.folder)


def test_a_device_is_visible_only_to_the_run_that_leased_it(new_run, engine, tmp_path, monkeypatch):
    make_host(tmp_path / "host", monkeypatch)
    third, fifth = (Device("npu", "ascend950", index, "Ascend950PR") for index in (3, 5))
    runs = [new_run(1, device=third), new_run(2, device=fifth), new_run(3)]
    with ThreadPoolExecutor() as pool:
        seen = list(pool.map(lambda run, device: run(DEVICES_SEEN, device=device), runs, [third, fifth, None]))

    shared = ["davinci_manager", "hisi_hdc", "ubcore"]
    assert [each["opened"] for each in seen] == [["davinci3", *shared], ["davinci5", *shared], []]
    assert [each["present"] for each in seen] == [each["opened"] for each in seen]
    assert [each["first_byte"] for each in seen] == [[0], [], None]  # the host's own node, not just its name
    assert [each["variables"] for each in seen] == [["0", "Ascend950PR"], ["0", "Ascend950PR"], [None, None]]
    assert [each["driver"] for each in seen] == ["Version=stand-in", "Version=stand-in", None]
    assert runs[0](DEVICES_SEEN)["opened"] == []
    assert "does not hold" in failure_of(runs[0], DEVICES_SEEN, device=fifth).message

    source = """
        import importlib.metadata, torch
        result = [os.environ["ASCEND_HOME_PATH"], importlib.metadata.version("torch_npu"), str(torch.__version__)]
    """
    home, torch_npu, torch = runs[0](source, device=third)
    assert home == "/usr/local/Ascend/ascend-toolkit/latest"
    assert torch_npu.split(".")[:2] == torch.split(".")[:2]


def test_memory_disk_and_cancelling(new_run):
    run = new_run(memory_bytes=GIB, disk_bytes=8 * MIB)
    failure = failure_of(run, "subprocess.run([sys.executable, '-c', 'b\"x\" * 2**31'])")
    assert failure.kind == "memory" and "container's memory limit of 1 GiB" in failure.message

    cancel = threading.Event()
    job = run.job(SPIN, cancel=cancel)
    with ThreadPoolExecutor() as pool:
        spinning = pool.submit(run.sandbox.run, job, Any)
        eventually((job.scratch / "started").exists)
        cancel.set()
        assert isinstance(spinning.exception(timeout=2), CancelledError)

    assert "wrote more than" in failure_of(run, f"open('big', 'wb').write(bytes({9 * MIB})); time.sleep(20)").message
    assert "on disk" in failure_of(run, "result = 1").message


def test_a_container_ends_at_its_time_limit(new_run):
    failure = failure_of(new_run(seconds=0.6), SPIN)
    assert failure.kind == "timeout" and "0.01 minutes" in failure.message


def test_a_container_ends_with_its_worker_and_is_cleared_away(new_run, engine):
    run = new_run()
    job = run.job(SPIN, seconds=600)
    source = f"""if True:
        from pathlib import PosixPath
        from generator.sandbox import ContainerSandbox, ContainerSettings, Job
        arguments = {(str(run.cache.parent), "1", run.folder)!r}
        ContainerSandbox(ContainerSettings("opwright-runner"), *arguments).run({job!r}, int)
    """
    with subprocess.Popen([sys.executable, "-c", source], cwd=system.PACKAGE.parent) as worker:
        eventually(lambda: (job.scratch / "started").exists() or worker.poll())
        first_process = Path(f"/proc/{engine.containers.get(run.sandbox.name).attrs['State']['Pid']}")
        worker.kill()
    eventually(lambda: not first_process.exists(), seconds=2)
    eventually(lambda: containers(engine, run, all=True)[0].status == "exited")
    failure_of(new_run(2, seconds=0.01), SPIN)
    assert containers(engine, run, all=True) == []


def test_a_run_that_moved_takes_the_place_of_its_old_container(new_run):
    stale, resumed = new_run(), new_run()
    assert stale("result = 1") == 1
    assert resumed("result = 2") == 2
    assert failure_of(stale, "result = 3").kind == "environment"
    stale.sandbox.close()
    assert resumed("result = 4") == 4


def test_what_is_wrong_with_the_environment_names_its_fix(new_run, monkeypatch, tmp_path):
    def advice(**options):
        failure = failure_of(new_run(**options), "result = 1")
        assert (failure.failure_class, failure.kind) == ("B", "environment")
        return failure.message

    assert "no image opwright-absent. Build it" in advice(image="opwright-absent")
    monkeypatch.setenv("OPWRIGHT_HOST_ROOT", str(tmp_path))
    assert "npu-smi" in advice(device=Device("npu", "ascend950", 7, "Ascend950PR"))
    monkeypatch.setattr(inside, "code_version", lambda: "older")
    assert "another version of Opwright" in advice()
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/absent.sock")
    assert "DOCKER_HOST" in advice()


def test_no_job_runs_where_the_engine_blocks_landlock(engine, tmp_path):
    blocked = {"names": ["landlock_create_ruleset"], "action": "SCMP_ACT_ERRNO"}
    (path := tmp_path / "seccomp.json").write_text(
        json.dumps({"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [blocked]})
    )
    command = ["opwright-runner", "python3", "-c", ENTRY, inside.code_version(), "5"]
    with pytest.raises(RuntimeError, match=r"cannot be kept apart.*seccomp profile must"):
        images.podman("run", "--rm", "--network=none", f"--security-opt=seccomp={path}", *command)


def test_the_web_image_sets_itself_up_without_root(engine):
    script = "test $(id -u) = 10001 && opwright token create someone && test -s /data/secret_key"
    container = engine.containers.run("opwright-web", ["sh", "-c", script], network_mode="none", detach=True)
    try:
        assert container.wait()["StatusCode"] == 0, container.logs()
    finally:
        container.remove()


@pytest.mark.parametrize("value", ["0", "-1", "8g", "nan", "inf", "1e9"])
def test_a_limit_that_would_not_limit_is_refused(value, monkeypatch):
    monkeypatch.setenv("OPWRIGHT_RUNNER_IMAGE", "opwright-runner")
    monkeypatch.setenv("OPWRIGHT_RUNNER_MEMORY_GIB", value)
    with pytest.raises(ValueError, match="OPWRIGHT_RUNNER_MEMORY_GIB must be a number"):
        ContainerSettings.from_environment()


def test_settings_come_from_the_environment(monkeypatch):
    assert ContainerSettings.from_environment() is None
    for name, value in {"IMAGE": " runner ", "MEMORY_GIB": "1.5", "MINUTES": ""}.items():
        monkeypatch.setenv(f"OPWRIGHT_RUNNER_{name}", value)
    assert ContainerSettings.from_environment() == ContainerSettings("runner", memory_bytes=3 * GIB // 2)
