"""The default sandbox: jobs are confined processes on this machine, forked from a parent that holds no secret."""

import os
import select
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

import msgspec
import psutil

from generator.contract import Failure, FailureError
from generator.sandbox import system, wire
from generator.sandbox.job import GIB, MIB, CancelledError, Job, T
from generator.sandbox.wire import Order, Reply

MAX_PARALLELISM = 8
MESSAGE_CHARACTERS = 4000
# The generator is imported from where the owner found it, without putting its neighbours on the path.
BOOTSTRAP = """
import os, site, sys
control, root, *site_folders = sys.argv[1:]
sys.path.insert(0, root); import generator; del sys.path[0]
for folder in site_folders:
    if folder not in sys.path: site.addsitedir(folder)
from generator.sandbox.parent import main
main(int(control)); os._exit(0)
"""


class ForkParent:
    """The owner's handle on the process in parent.py. Starting it does not wait for its imports."""

    def __init__(self) -> None:
        self.control, theirs = socket.socketpair()
        self.output = tempfile.TemporaryFile()  # noqa: SIM115
        self.home = tempfile.TemporaryDirectory(prefix="opwright-", ignore_cleanup_errors=True)
        arguments = [str(theirs.fileno()), str(system.PACKAGE.parent), *system.site_folders()]
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-I", "-u", "-X", "utf8", "-c", BOOTSTRAP, *arguments],
                env=system.environment(self.home.name),
                cwd="/",
                stdin=subprocess.DEVNULL,
                stdout=self.output,
                stderr=self.output,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )

    def is_gone(self) -> bool:
        """It never writes to the socket, which is therefore readable only once it has closed."""
        poller = select.poll()
        poller.register(self.control, select.POLLIN)
        return bool(poller.poll(0))

    def last_words(self) -> str:
        return os.pread(self.output.fileno(), MIB, 0).decode(errors="replace")[-2000:].strip()

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()
        self.control.close()
        self.output.close()
        self.home.cleanup()


class LandlockSandbox:
    """One serves any number of runs and threads.

    `log` takes the output of jobs that name no log. `hidden` folders stay unreadable even inside a system folder.
    """

    def __init__(self, log: Path | None = None, hidden: Sequence[Path] = ()) -> None:
        cores = len(os.sched_getaffinity(0))
        self.parallelism = max(1, min(cores, MAX_PARALLELISM, psutil.virtual_memory().total // (2 * GIB)))
        self._threads = min(cores // self.parallelism, MAX_PARALLELISM)
        self._log, self._hidden = log, [path.resolve() for path in hidden]
        self._lock, self._closed = threading.Lock(), False
        self._parent = ForkParent()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Stop the fork parent and cancel every running job."""
        with self._lock:
            self._closed = True
            self._parent.stop()

    def run(self, job: Job, returns: type[T]) -> T:
        job.scratch.mkdir(parents=True, exist_ok=True)
        order = wire.encode(self._order(job)) + b"\n"
        # Silence means that the parent died with this job in its queue; a new parent gets one more try.
        if answer := self._exchange(job, order) or self._exchange(job, order):
            return _unpack(answer, returns)
        with self._lock:
            self._check_wanted(job)
            raise FailureError(Failure("B", "environment", f"The sandbox did not start.\n{self._parent.last_words()}"))

    def _order(self, job: Job) -> Order:
        return Order(
            function=job.function,
            argument=msgspec.Raw(wire.encode(job.argument)),
            scratch=job.scratch.absolute(),
            readable=[path.absolute() for path in job.readable],
            hidden=self._hidden,
            seconds=job.seconds,
            memory_bytes=job.memory_bytes,
            threads=self._threads,
        )

    def _exchange(self, job: Job, order: bytes) -> bytes:
        """Leaving this function closes the connection, at which the warden kills whatever still runs."""
        answer, unsent = bytearray(), memoryview(order)
        with suppress(ConnectionError), self._connect(job) as warden:
            warden.settimeout(0.1)
            while True:
                self._check_wanted(job)
                with suppress(TimeoutError):
                    if unsent:
                        unsent = unsent[warden.send(unsent) :]
                    elif chunk := warden.recv(MIB):
                        answer += chunk
                    else:
                        break
        return bytes(answer)

    def _connect(self, job: Job) -> socket.socket:
        with self._lock, (job.log or self._log or Path(os.devnull)).open("ab") as log:
            self._check_wanted(job)
            if self._parent.is_gone():
                self._parent.stop()
                self._parent = ForkParent()
            ours, theirs = socket.socketpair()
            with theirs:
                socket.send_fds(self._parent.control, [b"!"], [theirs.fileno(), log.fileno()])
            return ours

    def _check_wanted(self, job: Job) -> None:
        if self._closed or (job.cancel and job.cancel.is_set()):
            raise CancelledError


def _unpack(answer: bytes, returns: type[T]) -> T:
    try:
        reply = wire.decode(answer, Reply)
        if reply.failure is None:
            return wire.decode(reply.value, returns)
        failure = reply.failure
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        failure = Failure("A", "crash", f"The job's result is malformed: {error}")
    if len(failure.message) > MESSAGE_CHARACTERS:
        failure = msgspec.structs.replace(failure, message=failure.message[:MESSAGE_CHARACTERS] + " [cut off]")
    raise FailureError(failure)
