"""The `opwright` subcommands. Each module has `add_arguments(parser)` and `run(options) -> exit code`.

Django's models can be imported only after `home.set_up()`, hence the imports inside functions.
"""

from typing import Literal

BAD_INPUT, BROKEN = 2, 3
BuiltInAuthor = Literal["compiler", "llm"]  # those that need no candidate


class CommandError(Exception):
    """Ends a command with a message and no traceback."""

    def __init__(self, message: str, exit_code: int) -> None:
        super().__init__(message)
        self.exit_code = exit_code
