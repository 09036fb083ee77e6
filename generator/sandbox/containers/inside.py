"""A container's first process. When it ends, the kernel kills every other process in the container."""

import hashlib
import os
import select
import signal
import socket
import sys
import tempfile
from functools import cache

from generator.sandbox import system
from generator.sandbox.confine import confinement_problem
from generator.sandbox.local import start_parent

SOCKET = "worker.sock"
OUT_OF_TIME = 124
KILLED = 128 + signal.SIGKILL


@cache
def code_version() -> str:
    """Names the generator's code. A version number would not change with an edit or a pull."""
    digest = hashlib.sha256()
    for path in sorted(system.PACKAGE.rglob("*")):
        if path.suffix in (".py", ".h", ".cpp"):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:12]


def main(workers_version: str, seconds: str) -> int | str:
    """Run the fork parent until it ends, the time is up or the worker hangs up, which it also does by dying."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("It was told to stop."))
    if problem := _problem(workers_version):
        return problem
    worker = socket.socket(socket.AF_UNIX)
    if worker.connect_ex(SOCKET):
        return "It cannot reach its worker. The engine must run on the worker's machine, and must not remap users."
    parent = start_parent(worker, tempfile.mkdtemp(), sys.stderr.buffer)
    poller = select.poll()
    poller.register(worker, select.POLLRDHUP)
    poller.register(os.pidfd_open(parent.pid), select.POLLIN)
    if not poller.poll(min(1000 * float(seconds), 2**31 - 1)):
        return OUT_OF_TIME
    code = parent.poll() or 0
    return 128 - code if code < 0 else code


def _problem(workers_version: str) -> str | None:
    if workers_version != code_version():
        return (
            f"The image holds another version of Opwright ({code_version()}) than the worker ({workers_version}). "
            "Build it again from the worker's code, and restart the worker if that code has changed."
        )
    # A container keeps a run from its host. Only these layers keep a candidate from its reference.
    if problem := confinement_problem():
        return (
            f"Jobs cannot be kept apart inside it. {problem} "
            "The engine's seccomp profile must also allow the three landlock_* system calls."
        )
    return None
