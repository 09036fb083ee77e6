"""However a job ends, the message names the cause and the line, nothing stays running and the next job works."""

import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import psutil
import pytest

from generator.contract import CaseCounts, FailureError
from generator.sandbox import GIB, CancelledError, Job, LandlockSandbox, system

SPIN = "open('pid.new', 'w').write(str(os.getpid())); os.rename('pid.new', 'pid')\nwhile True: time.sleep(0.01)"


def eventually(condition):
    deadline = time.monotonic() + 60
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return value


def spinning_job(tmp_path):
    eventually((tmp_path / "scratch" / "pid").exists)
    return psutil.Process(int((tmp_path / "scratch" / "pid").read_text()))


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("loop", ["while True: pass", "sum(range(10**15))", "time.sleep(1000)", "while 1: print(1)"])
def test_an_endless_loop_is_stopped_at_its_line(failure_of, loop):
    failure = failure_of(f"x = 1\n{loop}", seconds=0.7)
    assert (failure.kind, failure.place) == ("timeout", "model.py:3")
    assert "time limit of 0.7 s" in failure.message


@pytest.mark.parametrize(
    "hog",
    [
        "while True: kept.append(str(len(kept)) * 100)",
        "while True: kept.append(torch.ones(10**6))",
        "while True: kept.append(mmap.mmap(-1, 2**22)); kept[-1].write(bytes(2**22))",
        "kept = bytearray(10**12)",
        "kept = torch.ones(10**12)",
        "subprocess.run([sys.executable, '-c', 'import time; kept = b\"x\" * 2**29; time.sleep(60)'])",
    ],
)
def test_a_memory_hog_is_stopped_at_its_line(failure_of, hog):
    failure = failure_of(f"import torch; kept = []\n{hog}", memory_bytes=GIB // 8)
    assert (failure.kind, failure.place) == ("memory", "model.py:3")
    assert "memory limit of 0.125 GiB" in failure.message


def test_a_timeout_mentions_memory_that_had_piled_up(failure_of):
    failure = failure_of("kept = b'x' * 2**25; time.sleep(60)", seconds=1.5, memory_bytes=GIB // 8)
    assert "GiB of memory in use" in failure.message


@pytest.mark.parametrize(
    ("source", "cause", "place"),
    [
        ("ctypes.string_at(0)", "Segmentation fault", "model.py:2"),
        ("sys.exit(3)", "SystemExit: 3", "model.py:2"),
        ("os._exit(0)", "exited with status 0", None),
        ("raise ValueError('\\ud800')", "ValueError", "model.py:2"),
        ("result = 'x' * 2**26", "limit of 32 MiB", None),
        ("open('big', 'w').truncate(2**40)", "File too large", "model.py:2"),
        ("[subprocess.Popen(['sleep', '60']) for _ in range(40)]; time.sleep(60)", "32 processes", "model.py:2"),
    ],
)
def test_other_endings_name_their_cause(failure_of, run, source, cause, place):
    failure = failure_of(source)
    assert (failure.failure_class, failure.kind, failure.place) == ("A", "crash", place)
    assert cause in failure.message
    assert run("result = 1") == 1


def test_a_result_of_the_wrong_type_is_refused(confined, job):
    assert confined.run(job("result = {'total': 2}"), CaseCounts) == CaseCounts(total=2)
    with pytest.raises(FailureError, match="malformed"):
        confined.run(job("result = {'total': 'two'}"), CaseCounts)


def test_a_fault_in_our_own_job_is_not_blamed_on_the_task(confined, tmp_path):
    with pytest.raises(FailureError) as caught:
        confined.run(Job("generator.absent:job", None, tmp_path), Any)
    assert (caught.value.failure.failure_class, caught.value.failure.kind) == ("B", "internal")


def test_output_goes_to_the_log_up_to_a_limit(run, tmp_path):
    run("print('out'); print('err', file=sys.stderr); print('x' * 10**7)")
    log = (tmp_path / "log").read_text()
    assert log.startswith("out\nerr\nxxx")
    assert log.endswith("cut off after 262,144 bytes.]\n")
    assert len(log) < 300_000


def test_no_process_outlives_its_job(run):
    daemon, escapes = run("""
        shell = subprocess.run("sleep 60 >/dev/null 2>&1 & echo $!", shell=True, capture_output=True)
        escapes = []
        for way in ({"start_new_session": True}, {"process_group": 0}):
            try:
                escapes.append(subprocess.Popen(["sleep", "60"], **way).pid)
            except PermissionError:
                pass
        result = [int(shell.stdout), escapes]
    """)
    assert escapes == []
    assert not psutil.pid_exists(daemon)


def test_cancelling_kills_that_job_alone(confined, job, run, tmp_path):
    cancel = threading.Event()
    with ThreadPoolExecutor() as pool:
        running = pool.submit(confined.run, job(SPIN, cancel=cancel), Any)
        process = spinning_job(tmp_path)
        assert run("result = 'beside it'") == "beside it"
        cancel.set()
        assert isinstance(running.exception(), CancelledError)
    assert eventually(lambda: is_gone(process))


def test_the_fork_parent_is_restarted(confined, run):
    confined._parent.process.kill()
    assert run("result = 2") == 2


def test_a_parent_that_cannot_start_is_the_environments_fault(job, monkeypatch):
    monkeypatch.setattr("generator.sandbox.local.BOOTSTRAP", "import no_such_torch")
    with LandlockSandbox() as sandbox, pytest.raises(FailureError, match="no_such_torch") as caught:
        sandbox.run(job("result = 1"), Any)
    assert caught.value.failure.kind == "environment"


def test_everything_dies_with_its_owner(job, tmp_path):
    spin = job(SPIN)
    source = f"""if True:
        from pathlib import PosixPath
        from generator.sandbox import Job, LandlockSandbox
        LandlockSandbox().run({spin!r}, int)
    """
    with subprocess.Popen([sys.executable, "-c", source], cwd=system.PACKAGE.parent) as owner:
        spinning_job(tmp_path)
        family = psutil.Process(owner.pid).children(recursive=True)
        owner.kill()
    assert len(family) == 3  # the fork parent, the warden and the job
    assert eventually(lambda: all(map(is_gone, family)))


def test_waiting_for_a_core_does_not_count_as_time(failure_of):
    rivals = "os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])\n"
    rivals += "[subprocess.Popen(['sh', '-c', 'while :; do :; done']) for _ in range(2)]"
    work = "start = time.process_time()\nwhile time.process_time() < start + 0.5: pass\nraise ValueError('done')"
    assert "done" in failure_of(f"{rivals}\n{work}", seconds=1).message
