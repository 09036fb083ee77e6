"""Keeps child processes running until this one is told to stop."""

import ctypes
import logging
import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from webapp import home

logger = logging.getLogger(__name__)

STOP_SIGNALS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}
RESTART_SECONDS = 1
STOP_SECONDS = 10
PR_SET_PDEATHSIG = 1
# Children start in the folder that holds the packages, so nothing in the user's own folder can shadow a module.
PACKAGES = Path(home.__file__).parent.parent


class Child:
    """`python -m ARGUMENTS`."""

    def __init__(self, name: str, arguments: Sequence[str], descriptors: Sequence[int] = ()) -> None:
        self.name, self.arguments, self.descriptors = name, arguments, descriptors

    def restart_if_dead(self) -> None:
        if self.process.poll() is not None:
            logger.warning("The %s ended with code %s. Starting it again.", self.name, self.process.returncode)
            self.start()

    def wait_or_kill(self) -> None:
        try:
            self.process.wait(STOP_SECONDS)
        except subprocess.TimeoutExpired:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()

    def start(self) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-m", *self.arguments],
            cwd=PACKAGES,
            env=os.environ | {"OPWRIGHT_HOME": str(home.location())},
            stdin=subprocess.DEVNULL,
            pass_fds=self.descriptors,
            start_new_session=True,  # Ctrl-C reaches the supervisor alone.
            preexec_fn=partial(_stop_with_parent, os.getpid()),
        )


def supervise(children: Sequence[Child]) -> None:
    signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    for child in children:
        child.start()
    while not signal.sigtimedwait(STOP_SIGNALS, RESTART_SECONDS):
        for child in children:
            child.restart_if_dead()
    for child in children:
        child.process.terminate()
    for child in children:
        child.wait_or_kill()


def _stop_with_parent(parent: int) -> None:
    """Even if the supervisor is killed outright, no child stays behind holding the port or the queue."""
    signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGTERM)
    if os.getppid() != parent:  # It died before the call above.
        os._exit(1)
