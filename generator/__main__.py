"""`python -m generator TASK`: one run on plain files, with no database, server or knowledge base."""

import argparse
import sys
import tempfile
from pathlib import Path
from typing import get_args

from msgspec.structs import replace

from generator.contract import Executor, FailureError
from generator.workflow import Context, LandlockSandbox, first_device, stage_task, start, terminal
from generator.workflow.delivery import unused_name


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="python -m generator",
        description="Turn a PyTorch model into an Ascend C operator and verify it on the emulator or an NPU.",
        epilog="Without --out, the files go to a new folder here, named after the task.",
    )
    terminal.add_arguments(parser)
    parser.add_argument(
        "--executor", choices=get_args(Executor), default="emulator", help="where the kernel runs (default: emulator)"
    )
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="opwright-") as temporary, LandlockSandbox() as sandbox:
        folder = Path(temporary)
        try:
            request = stage_task(options.task, options.cases, folder)
            device = first_device(options.executor, request.target)
        except FailureError as error:
            return terminal.refuse(error.failure, options.json)
        start(folder, replace(request, executor=options.executor, full_size=options.full_size))
        terminal.run_live(Context("local", folder, sandbox, device=device))
        return terminal.report(folder, options.out or unused_name(Path.cwd() / request.name), options.json)


if __name__ == "__main__":
    sys.exit(main())
