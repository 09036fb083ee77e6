"""Run a task through all phases, without the queue. The run is recorded and learned from like any other."""

import traceback
from argparse import ArgumentParser, Namespace
from contextlib import ExitStack
from typing import get_args

from msgspec.structs import replace

from generator import contract, workflow
from generator.workflow import terminal
from webapp import home
from webapp.commands import CommandError

CHOICES = {
    "--target": (contract.Target, "the chip"),
    "--executor": (contract.Executor, "where the kernel runs"),
    "--author": (contract.Author, "who writes the kernel"),
}


def add_arguments(parser: ArgumentParser) -> None:
    terminal.add_arguments(parser)
    for option, (literal, meaning) in CHOICES.items():
        choices = get_args(literal)
        parser.add_argument(option, choices=choices, default=choices[0], help=f"{meaning} (default: %(default)s)")
    parser.add_argument("--no-knowledge", action="store_true", help="neither read nor write cards")


def run(options: Namespace) -> int:
    # The sandbox comes first, so that its fork parent imports torch while this process imports Django.
    with workflow.LandlockSandbox(hidden=[home.location()]) as sandbox:
        try:
            home.set_up()
            return _generate(options, sandbox)
        except contract.FailureError as error:
            return terminal.refuse(error.failure, options.json)
        except CommandError as error:
            return terminal.refuse(contract.Failure("B", "environment", str(error)), options.json)
        except Exception as error:  # With --json, even our own fault is answered with a document.
            traceback.print_exc()
            return terminal.refuse(contract.Failure("B", "internal", f"Opwright failed: {error!r}"), options.json)


def _generate(options: Namespace, sandbox: workflow.Sandbox) -> int:
    from django.db import transaction

    from webapp.runs import lifecycle

    with ExitStack() as stack:
        with lifecycle.staging_folder() as folder:
            request = _request(workflow.stage_task(options.task, options.cases, folder, [home.location()]), options)
            with transaction.atomic():  # Nobody sees the run before its lock is held.
                run = lifecycle.create_run(folder, request, owner=None)
                stack.enter_context(lifecycle.command_lock(run))
        stack.callback(lifecycle.abort, run, "environment", "The command that was executing this run stopped early.")
        terminal.run_live(lifecycle.context(run, sandbox))
    return terminal.report(run.folder, options.out, options.json, {"id": run.pk})


def _request(staged: contract.Request, options: Namespace) -> contract.Request:
    return replace(
        staged,
        target=options.target,
        executor=options.executor,
        author=options.author,
        use_knowledge=not options.no_knowledge,
        full_size=options.full_size,
    )
