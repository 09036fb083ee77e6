"""One process per job that stays outside the confinement: it enforces the limits and leaves nothing running."""

import os
import select
import signal
import socket
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

import psutil

from generator.contract import Resources
from generator.sandbox import child, places, usage, wire
from generator.sandbox.confine import check, libc
from generator.sandbox.job import GIB, MIB
from generator.sandbox.wire import Order, Reply, failed

PROCESSES = 32
THREADS = 512
LOG_BYTES = MIB // 4
REPLY_BYTES = 32 * MIB
POLL_SECONDS = 0.1
BUSY_ALLOWANCE = 3  # times its limit that a job may spend waiting for a core, so that load decides no verdict
PR_SET_CHILD_SUBREAPER = 36


@dataclass
class Pipe:
    """Keeps the first `limit` bytes that the job writes to it and drops the rest."""

    limit: int
    copy_to: int | None = None
    data: bytearray = field(default_factory=bytearray)
    overflowed: bool = False

    def __post_init__(self) -> None:
        self.reader, self.writer = os.pipe()

    def fileno(self) -> int:
        return self.reader

    def pump(self) -> None:
        chunk = os.read(self.reader, MIB)
        kept = chunk[: self.limit - len(self.data)]
        self.data += kept
        self.overflowed |= len(kept) < len(chunk)
        if self.copy_to is not None:
            os.write(self.copy_to, kept)

    def drain(self) -> None:
        while not self.overflowed and select.select([self], [], [], 0)[0]:
            self.pump()


class Warden:
    def __init__(self, order: Order, owner: socket.socket, log: int) -> None:
        self.order, self.owner, self.log = order, owner, log
        self.pipes = self.output, self.stack, self.reply = Pipe(LOG_BYTES, log), Pipe(MIB), Pipe(REPLY_BYTES)
        self.baseline = usage.of_process(os.getpid())["memory"]
        self.earlier_kills = usage.out_of_memory_kills()
        self.used = Resources()
        self.deadline = time.monotonic() + order.seconds
        self.pid = fork(lambda: child.run(order, *(pipe.writer for pipe in self.pipes)))

    def watch(self) -> bytes:
        """Wait for the job to end, one way or another, and return the encoded reply."""
        try:
            breach = self._wait() or self._container_breach()
        finally:
            exit_code = self._end_everything()
        for pipe in self.pipes:
            pipe.drain()
        if self.output.overflowed:
            os.write(self.log, f"\n[This job's output was cut off after {LOG_BYTES:,} bytes.]\n".encode())
        if breach is None and exit_code == 0 and self.reply.data and not self.reply.overflowed:
            return bytes(self.reply.data)
        return wire.encode(breach or self._crash(exit_code))

    def _wait(self) -> Reply | None:
        exited, owner = os.pidfd_open(self.pid), self.owner.fileno()
        next_check = time.monotonic() + POLL_SECONDS
        while True:
            ready, _, _ = select.select([exited, owner, *(pipe.reader for pipe in self.pipes)], [], [], POLL_SECONDS)
            if exited in ready or owner in ready:  # the owner hangs up to cancel, and by dying
                return None
            for pipe in self.pipes:
                if pipe.reader in ready:
                    pipe.pump()
            if time.monotonic() >= next_check:
                if breach := self._breach():
                    return breach
                next_check = time.monotonic() + POLL_SECONDS

    def _breach(self) -> Reply | None:
        processes = psutil.Process().children(recursive=True)
        if len(processes) > PROCESSES:
            return failed("crash", f"The job started more than its limit of {PROCESSES} processes.", self._place())
        uses = [usage.of_process(process.pid) for process in processes]
        memory = sum(each["memory"] for each in uses) - self.baseline
        if memory > self.order.memory_bytes:
            return child.out_of_memory(self.order, self._place())
        if sum(each["threads"] for each in uses) > THREADS:
            return failed("crash", f"The job started more than its limit of {THREADS} threads.", self._place())
        if sum(each["written"] for each in uses) > self.order.written_bytes:
            message = f"The job wrote more than its limit of {self.order.written_bytes / GIB:.3g} GiB."
            return failed("crash", message, self._place())
        queued = min(usage.seconds_queued(self.pid), BUSY_ALLOWANCE * self.order.seconds)
        if time.monotonic() > self.deadline + queued:
            # A slow hog runs out of time first, and its memory is the better clue.
            held = f", with {memory / GIB:.2g} GiB of memory in use" if memory > self.order.memory_bytes / 8 else ""
            message = f"The job ran past its time limit of {self.order.seconds:g} s{held}."
            return failed("timeout", message, self._place())
        return None

    def _container_breach(self) -> Reply | None:
        """The kernel's victim may be a compiler that the job started, which would read as a fault in the code."""
        limit = self.order.container_bytes
        if limit and usage.out_of_memory_kills() > self.earlier_kills:
            return failed("memory", f"The run needed more than its container's memory limit of {limit / GIB:.3g} GiB.")
        return None

    def _place(self) -> str | None:
        """Ask the running job where it is."""
        os.kill(self.pid, child.STACK_SIGNAL)
        if select.select([self.stack], [], [], 0.5)[0]:
            time.sleep(POLL_SECONDS)  # the dump comes in many small writes
            self.stack.drain()
        return places.of_dump(bytes(self.stack.data), self.order.readable)

    def _end_everything(self) -> int:
        os.kill(self.pid, signal.SIGKILL)  # it may not have its own group yet
        with suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        _, status, used = os.wait4(self.pid, 0)
        self.used = Resources(used.ru_utime + used.ru_stime, used.ru_maxrss * 1024)
        with suppress(ChildProcessError):
            while True:  # orphans come to this process; only without seccomp can one have left the group
                if os.waitpid(-1, os.WNOHANG) == (0, 0):
                    for orphan in psutil.Process().children():
                        orphan.kill()
        return os.waitstatus_to_exitcode(status)

    def _crash(self, exit_code: int) -> Reply:
        if self.reply.overflowed:
            return failed("crash", f"The job's result is larger than its limit of {REPLY_BYTES // MIB} MiB.")
        os.write(self.log, self.stack.data[:LOG_BYTES])
        place = places.of_dump(bytes(self.stack.data), self.order.readable)
        if exit_code < 0:
            return failed("crash", f"The job was ended by signal {-exit_code} ({signal.strsignal(-exit_code)}).", place)
        return failed("crash", f"The job exited with status {exit_code} before it had a result.", place)


def serve(connection: int, log: int) -> None:
    """Read one order from the owner, run it, and answer with a line of what it used and then the reply."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    check(libc.prctl(PR_SET_CHILD_SUBREAPER, 1))
    with socket.socket(fileno=connection) as owner, suppress(ConnectionError):
        if line := owner.makefile("rb").readline():
            warden = Warden(wire.decode(line, Order), owner, log)
            reply = warden.watch()
            owner.sendall(wire.encode(warden.used) + b"\n" + reply)


def fork(function: Callable[[], None]) -> int:
    """Run `function` in a copy of this process, which never returns to the caller's code."""
    if pid := os.fork():
        return pid
    try:
        function()
        os._exit(0)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)
