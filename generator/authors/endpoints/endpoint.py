"""A call to a language model: held to the run's tokens, retried where that helps, and ended as a typed outcome."""

import os
import random
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from typing import TYPE_CHECKING, Self

from generator.authors.endpoints import keys
from generator.authors.endpoints.arrival import Arrival
from generator.authors.endpoints.messages import Message, Prompt, Reply
from generator.authors.endpoints.settings import Settings
from generator.authors.endpoints.troubles import Trouble
from generator.contract import Usage

if TYPE_CHECKING:
    from generator.authors.endpoints.transport import Transport

FIRST_WAIT = 1.0
LONGEST_WAIT = 300  # a run holds a worker while it waits
LEAST_REPLY_TOKENS = 1024
_CHECK_SECONDS, _CHECK_TOKENS = 60, 16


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
        return keys.out_of_reply(f"{self.settings.model} at {self.settings.url}", self.settings.key)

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
        prompt, cancel, used = Prompt.of(system, messages), cancel or threading.Event(), Usage()
        for tries in count(1):
            if cancel.is_set():
                break
            left = self.settings.run_tokens - (spent + used).tokens
            if held_back := self._held_back(prompt, left, used):
                return held_back
            limit = min(self.settings.reply_tokens, min(left, self.settings.context_tokens) - prompt.tokens)
            arrival, trouble = self._transport.send(prompt, limit, cancel)
            used += arrival.usage(prompt)
            if not trouble:
                return self._reply(arrival, limit, used)
            if cancel.is_set():
                break
            wait = FIRST_WAIT * 2 ** (tries - 1) * random.uniform(0.75, 1) if trouble.wait is None else trouble.wait
            if tries >= trouble.tries or wait > LONGEST_WAIT:
                return Reply(trouble.outcome, "", used, self._sentence(trouble, tries))
            log(f"{self._sentence(trouble)} Trying again in {wait:.0f} s.")
            cancel.wait(wait)
        return Reply("cancelled", "", used, "The call was cancelled.")

    def check(self) -> str | None:
        """Makes one tiny call, with no retry, and returns what is wrong, if anything."""
        impatient = type(self)(replace(self.settings, timeout=min(self.settings.timeout, _CHECK_SECONDS)))
        _, trouble = impatient._transport.send(
            Prompt("", [Message("user", "Say OK.")]), _CHECK_TOKENS, threading.Event()
        )
        return self._sentence(trouble) if trouble else None

    @cached_property
    def _transport(self) -> "Transport":
        from generator.authors.endpoints.transport import Transport

        return Transport(self.settings)

    def _held_back(self, prompt: Prompt, left: int, used: Usage) -> Reply | None:
        needed = prompt.tokens + min(LEAST_REPLY_TOKENS, self.settings.reply_tokens)
        need = f"The next call needs about {needed:,} tokens"
        if needed > self.settings.context_tokens:
            return Reply("too_long", "", used, f"{need}, which is more than OPWRIGHT_LLM_CONTEXT_TOKENS.")
        if needed > left:
            cap = f"{self.settings.run_tokens:,} (OPWRIGHT_LLM_RUN_TOKENS)"
            return Reply("out_of_tokens", "", used, f"{need}, and the run has {max(left, 0):,} left of {cap}.")
        return None

    def _reply(self, arrival: Arrival, limit: int, used: Usage) -> Reply:
        text = keys.out_of_reply(arrival.text, self.settings.key).strip()
        if arrival.ending == "refused":
            reason = keys.quoted(arrival.refusal, self.settings.key)
            return Reply("refused", "", used, f"The model or its provider refused to answer. {reason}".strip())
        if arrival.ending == "cut_off":
            when = "" if text else ", while the model was still reasoning"
            return Reply("cut_off", text, used, f"The reply was cut off{when}. It may have {limit:,} tokens.")
        return Reply("complete", text, used) if text else Reply("empty", "", used, "The reply was empty.")

    def _sentence(self, trouble: Trouble, tries: int = 1) -> str:
        detail = keys.quoted(trouble.detail, self.settings.key)
        parts = [
            f"The endpoint ({self.name}) {trouble.what}",
            f"It asks for a wait of {trouble.wait:.0f} s." if (trouble.wait or 0) > LONGEST_WAIT else "",
            f"It was tried {tries} times." if tries > 1 else "",
            f"[{detail}]" if detail else "",
        ]
        return " ".join(filter(None, parts))
