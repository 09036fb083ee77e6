"""One call to a language model, within a run's tokens."""

import os
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

from generator.authors.endpoints.messages import Message, Reply
from generator.authors.endpoints.settings import Settings
from generator.contract import Usage


@dataclass(frozen=True)
class Endpoint:
    settings: Settings

    @classmethod
    def configured(cls) -> Self | None:
        """The operator's endpoint, if there is one. Raises SettingsError, and sends nothing."""
        settings = Settings.read(os.environ)
        return cls(settings) if settings else None

    @property
    def name(self) -> str:
        return f"{self.settings.model} at {self.settings.url}"

    @property
    def prompt_tokens(self) -> int:
        """The most that a prompt may have, by `estimate_tokens`, and leave room for a whole reply."""
        return self.settings.context_tokens - self.settings.reply_tokens

    def ask(
        self,
        system: str,
        messages: Sequence[Message],
        spent: Usage,
        cancel: threading.Event | None = None,
        log: Callable[[str], None] = lambda text: None,
    ) -> Reply:
        """`spent` is what the run has used so far."""
        raise NotImplementedError

    def check(self) -> str | None:
        """Makes one tiny call, and returns what is wrong, if anything."""
        raise NotImplementedError
