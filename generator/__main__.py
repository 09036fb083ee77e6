"""`python -m generator TASK`: one run on plain files, with no database, server or knowledge base."""

import argparse
import sys
import tempfile
from pathlib import Path

from msgspec.structs import replace

from generator.contract import FailureError
from generator.workflow import Context, LandlockSandbox, stage_task, start, terminal
from generator.workflow.delivery import unused_name


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="python -m generator",
        description="Turn a PyTorch model into an Ascend C operator and verify it on the emulator.",
        epilog="Without --out, the files go to a new folder here, named after the task.",
    )
    terminal.add_arguments(parser)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="opwright-") as temporary, LandlockSandbox() as sandbox:
        folder = Path(temporary)
        try:
            request = stage_task(options.task, options.cases, folder)
        except FailureError as error:
            return terminal.refuse(error.failure, options.json)
        start(folder, replace(request, full_size=options.full_size))
        terminal.run_live(Context("local", folder, sandbox))
        return terminal.report(folder, options.out or unused_name(Path.cwd() / request.name), options.json)


if __name__ == "__main__":
    sys.exit(main())
