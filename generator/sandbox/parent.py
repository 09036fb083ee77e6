"""The fork parent: it pays for the imports once, then forks a warden for each job until its owner hangs up."""

import gc
import importlib
import os
import shutil
import signal
import socket
import sys
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import psutil

from generator.sandbox import confinement_problem, system

# Only to save each job the time: a module that fails here fails again, and is reported, in the job that needs it.
PRELOADED = ("tilelang.ascend.language", "generator.workflow.jobs", "generator.judge.jobs")


def main(control_descriptor: int) -> None:
    _preload()
    from generator.sandbox import warden

    if psutil.Process().num_threads() != 1:
        raise RuntimeError("An import started a thread, so this process cannot be forked safely.")
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # the kernel reaps the wardens
    control = socket.socket(fileno=control_descriptor)

    def become_warden(connection: int, log: int) -> None:
        control.close()
        warden.serve(connection, log)

    while descriptors := socket.recv_fds(control, 1, 2)[1]:
        warden.fork(partial(become_warden, *descriptors))
        for descriptor in descriptors:
            os.close(descriptor)


def _preload() -> None:
    home = os.environ["HOME"]
    gc.disable()  # imports make little garbage, so looking for it is wasted time
    with warnings.catch_warnings(action="ignore"), _hidden("torch_npu"):
        _trace_once()
        for module in PRELOADED:
            try:
                importlib.import_module(module)
            except Exception:
                traceback.print_exc()
    shutil.rmtree(home)  # now, since an owner that is killed cannot
    confinement_problem()  # this and the next are cached for the jobs
    system.readable_paths()
    gc.freeze()  # or each job's first collection would copy every page that it shares with this process
    gc.enable()


@contextmanager
def _hidden(module: str) -> Iterator[None]:
    """On import, TileLang asks torch_npu for devices. The driver must start only in a job, once told which is its."""
    sys.modules[module] = None  # type: ignore[assignment]
    try:
        yield
    finally:
        del sys.modules[module]


def _trace_once() -> None:
    """torch.export and meta tensors load 1,200 more modules on first use."""
    import torch

    torch.export.export(
        torch.nn.Softmax(-1), (torch.empty(2, 3, device="meta"),), dynamic_shapes=[{0: torch.export.Dim.AUTO}]
    )
