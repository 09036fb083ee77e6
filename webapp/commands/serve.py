"""Start the web server and a worker. Ctrl-C stops both."""

import socket
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace

from webapp import home
from webapp.checks import refuse_bad_settings
from webapp.commands import BROKEN, CommandError
from webapp.commands.supervisor import Child, supervise

LOOPBACK = "127.0.0.1"
GUNICORN = [
    "gunicorn", "webapp.wsgi", "--workers=2", "--threads=14", "--preload", "--graceful-timeout=3",
    "--log-level=warning", "--no-control-socket",
]  # fmt: skip


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--port", type=_port, default=8000, metavar="N", help="default: 8000; 0 picks a free one")
    parser.add_argument("--host", default=LOOPBACK, metavar="ADDRESS", help="default: %(default)s, this machine only")
    parser.add_argument("--no-worker", action="store_true", help="leave the runs to workers that are started apart")


def run(options: Namespace) -> int:
    # The socket is ours, so a port in use is found before anything starts, and early requests wait for gunicorn.
    with _listen(options.host, options.port) as listener:
        home.set_up()
        refuse_bad_settings()
        _welcome(_address(listener))
        web = Child("web server", [*GUNICORN, f"--bind=fd://{listener.fileno()}"], [listener.fileno()])
        watcher = Child("card watcher", ["knowledge_base.watcher", str(home.location() / "knowledge")])
        supervise([web, watcher] if options.no_worker else [web, watcher, Child("worker", ["webapp", "worker"])])
    return 0


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise ArgumentTypeError(f"{text!r} is not a port: give a number from 0 to 65535")
    return int(text)


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        reason = str(error.strerror).partition(" (")[0].lower()
        message = f"Cannot listen on {host}, port {port}: {reason}. Choose another with --host or --port."
        raise CommandError(message, BROKEN) from error


def _address(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = "localhost" if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
    return f"http://{host}:{port}"


def _welcome(address: str) -> None:
    """Say how to sign in. The first start also makes the administrator and queues an example."""
    from django.conf import settings
    from django.contrib.auth.models import User
    from django.db import connection

    from webapp.accounts.users import ADMIN, create_first_admin
    from webapp.runs.launch import launch_example

    print(f"Opwright is at {address}/\n  Data folder: {home.location()}")
    if settings.PUBLIC_URL:
        print(f"  Public URL:  {settings.PUBLIC_URL.origin}/")
    if password := create_first_admin():
        print(f"  User name:   {ADMIN}\n  Password:    {password}  (shown only this once)", flush=True)
        example = launch_example(User.objects.get(username=ADMIN))
        print(f"  An example:  {address}{example.get_absolute_url()}")
    else:
        print(f"  Sign in as {ADMIN} with the password printed on the first start.")
    print(f"To set a new password: {sys.argv[0]} changepassword {ADMIN}\nCtrl-C stops the server.", flush=True)
    connection.close()
