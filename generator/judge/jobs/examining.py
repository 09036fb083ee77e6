"""The job that tells `opwright doctor` what tools a job has. They may be a container's, and not the worker's."""

import importlib.metadata
import shutil
from pathlib import Path

import torch
from msgspec.structs import replace

from generator.contract import FailureError
from generator.devices import cann
from generator.emulator.toolchain import run
from generator.judge.data import Tools


def examine_tools(_: None, scratch: Path) -> Tools:
    installation = cann.inspect_installation()
    try:
        if installation.compiler:
            cann.check_compiler(scratch)
    except FailureError as error:
        installation = replace(installation, problem=error.failure.message)
    return Tools(
        gxx=run(["g++", "-dumpfullversion"]).stdout.strip() if shutil.which("g++") else None,
        cann=installation,
        torch=str(torch.__version__),
        torch_has_cuda=torch.version.cuda is not None,
        torch_npu=next((package.version for package in importlib.metadata.distributions(name="torch_npu")), None),
    )
