"""Offer this host's emulator and devices, and execute queued runs on them. Ctrl-C hands its runs back to the queue."""

import os
import signal
import sys
import threading
from argparse import ArgumentParser, Namespace
from typing import get_args

from generator import contract, workflow
from webapp import home
from webapp.commands import BROKEN, CommandError
from webapp.fleet import sandboxes

EXECUTORS = get_args(contract.Executor)


def add_arguments(parser: ArgumentParser) -> None:
    meaning = "take only runs for this executor; may be repeated (default: all that this host has)"
    parser.add_argument("--executor", action="append", choices=EXECUTORS, help=meaning)


def run(options: Namespace) -> int:
    with sandboxes.configured() as sandbox:
        home.set_up()
        from webapp.checks import refuse_bad_settings
        from webapp.fleet.presence import Presence
        from webapp.fleet.worker import work

        refuse_bad_settings()
        _name_unusable_devices()
        presence = Presence(options.executor or EXECUTORS, sandbox.containers)
        if not presence.offers:
            raise CommandError("This host has no such device. `opwright doctor` says what it looked for.", BROKEN)
        print(f"Worker {presence.worker.name} offers {', '.join(map(str, presence.offers))}.", file=sys.stderr)
        work(presence, sandbox, _stop_signal())
    os._exit(0)  # A thread that waits for an absent database would keep the process for ever.


def _name_unusable_devices() -> None:
    try:
        sys.stderr.writelines(f"{problem}\n" for problem in workflow.survey_devices().problems)
    except contract.FailureError as error:
        raise CommandError(str(error), BROKEN) from error


def _stop_signal() -> threading.Event:
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            # Set from another thread, since the handler may interrupt this one while it holds the event's lock.
            signal.signal(number, lambda *_: threading.Thread(target=stop.set).start())
    return stop
