"""Backing up, restoring and pruning the data folder and its database."""

from webapp.commands import BAD_INPUT, CommandError


class UpkeepError(CommandError):
    """What was asked for is refused, and nothing has changed."""

    def __init__(self, message: str) -> None:
        super().__init__(message, BAD_INPUT)
