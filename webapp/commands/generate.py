"""Run a task through all phases, here and now. The run is recorded and learned from like any other."""

import signal
import traceback
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import get_args

from msgspec.structs import replace

from generator import contract, workflow
from generator.workflow import terminal
from generator.workflow.delivery import unused_name
from webapp import home
from webapp.commands import CommandError
from webapp.fleet import sandboxes

CHOICES = {
    "--target": (contract.Target, "the chip"),
    "--executor": (contract.Executor, "where the kernel runs"),
    "--author": (contract.Author, "who writes the kernel"),
}


def add_arguments(parser: ArgumentParser) -> None:
    terminal.add_arguments(parser)
    add_run_options(parser)


def add_run_options(parser: ArgumentParser) -> None:
    for option, (literal, meaning) in CHOICES.items():
        choices = get_args(literal)
        parser.add_argument(option, choices=choices, default=choices[0], help=f"{meaning} (default: %(default)s)")
    parser.add_argument("--no-knowledge", action="store_true", help="neither read nor write cards")


def run(options: Namespace) -> int:
    try:
        with sandboxes.configured() as sandbox:
            home.set_up()
            return _generate(options, sandbox)
    except contract.FailureError as error:
        return terminal.refuse(error.failure, options.json)
    except CommandError as error:
        return terminal.refuse(contract.Failure("B", "environment", str(error)), options.json)
    except Exception as error:  # With --json, even our own fault is answered with a document.
        traceback.print_exc()
        return terminal.refuse(contract.Failure("B", "internal", f"Opwright failed: {error!r}"), options.json)


def _generate(options: Namespace, sandbox: sandboxes.Sandboxes) -> int:
    from webapp.checks import refuse_bad_settings
    from webapp.fleet import command
    from webapp.fleet.presence import Presence

    refuse_bad_settings()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with Presence([options.executor], sandbox.containers, is_command=True) as presence:
        staged = presence.workspace.folder / "staged"
        request = _request(workflow.stage_task(options.task, options.cases, staged, [home.location()]), options)
        run = command.submit(presence, staged, request)
        folder = command.execute(presence, sandbox, run, staged)
        # This host's copy goes with the command, so a remote run's files are delivered even without --out.
        out = options.out or (None if folder == run.folder else unused_name(Path.cwd() / run.slug))
        return terminal.report(folder, out if (folder / "task").exists() else None, options.json, {"id": run.pk})


def _request(staged: contract.Request, options: Namespace) -> contract.Request:
    return replace(
        staged,
        target=options.target,
        executor=options.executor,
        author=options.author,
        use_knowledge=not options.no_knowledge,
        full_size=options.full_size,
    )
