"""The `opwright` subcommands. Each module has `add_arguments(parser)` and `run(options) -> exit code`.

Django's models can be imported only after `home.set_up()`, hence the imports inside functions.
"""

BAD_INPUT, BROKEN = 2, 3


class CommandError(Exception):
    """Ends a command with a message and no traceback."""

    def __init__(self, message: str, exit_code: int) -> None:
        super().__init__(message)
        self.exit_code = exit_code
