"""The default sandbox: jobs are confined processes on this machine, forked from a parent that holds no secret."""

import os
import select
import socket
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import IO

import psutil

from generator.contract import Failure
from generator.sandbox import system
from generator.sandbox.forking import ForkingSandbox
from generator.sandbox.job import MIB, Job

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


def start_parent(control: socket.socket, home: str, output: IO[bytes]) -> subprocess.Popen[bytes]:
    """Start the process in parent.py, without waiting for its imports. It removes the folder `home`."""
    arguments = [str(control.fileno()), str(system.PACKAGE.parent), *system.site_folders()]
    return subprocess.Popen(
        [sys.executable, "-I", "-u", "-X", "utf8", "-c", BOOTSTRAP, *arguments],
        env=system.environment(home),
        cwd="/",
        stdin=subprocess.DEVNULL,
        stdout=output,
        stderr=output,
        pass_fds=[control.fileno()],
        start_new_session=True,
    )


class ForkParent:
    """The owner's handle on a fork parent that is its own child."""

    def __init__(self) -> None:
        self.control, theirs = socket.socketpair()
        self.output = tempfile.TemporaryFile()  # noqa: SIM115
        self.home = tempfile.TemporaryDirectory(prefix="opwright-", ignore_cleanup_errors=True)
        with theirs:
            self.process = start_parent(theirs, self.home.name, self.output)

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


class LandlockSandbox(ForkingSandbox):
    """One serves any number of runs and threads.

    `log` takes the output of jobs that name no log. `hidden` folders stay unreadable even inside a system folder.
    """

    def __init__(self, log: Path | None = None, hidden: Sequence[Path] = ()) -> None:
        super().__init__(psutil.virtual_memory().total, log, hidden)
        self._parent = ForkParent()

    def _control(self, job: Job) -> socket.socket:
        if self._parent.is_gone():
            self._parent.stop()
            self._parent = ForkParent()
        return self._parent.control

    def _explain_silence(self) -> Failure:
        return Failure("B", "environment", f"The sandbox did not start.\n{self._parent.last_words()}")

    def _stop(self) -> None:
        self._parent.stop()
