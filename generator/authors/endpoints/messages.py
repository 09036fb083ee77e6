"""What is said to a model, and how a call ends."""

from collections.abc import Iterable
from typing import Literal, Self

from msgspec import Struct

from generator.contract import Failure, Usage

Outcome = Literal[
    "complete",
    # The author's to repair.
    "cut_off", "empty", "refused", "too_long",
    # The run's own doing.
    "out_of_tokens", "cancelled",
    # The endpoint's trouble, once retries are spent.
    "unavailable",
]  # fmt: skip
# Code and numbers take more tokens than prose, and a Chinese character of three bytes about one.
BYTES_PER_TOKEN = 3
_TOKENS_PER_TEXT = 4


class Message(Struct, frozen=True):
    role: Literal["user", "assistant"]
    text: str


class Prompt(Struct, frozen=True):
    system: str
    messages: list[Message]

    @classmethod
    def of(cls, system: str, messages: Iterable[Message]) -> Self:
        """Anthropic rejects a blank turn, such as an empty reply that is sent back."""
        return cls(system, [each if each.text.strip() else Message(each.role, "(nothing)") for each in messages])

    @property
    def tokens(self) -> int:
        return estimate_tokens([self.system, *(message.text for message in self.messages)])


class Reply(Struct, frozen=True):
    outcome: Outcome
    text: str = ""  # without reasoning; as far as it came, if it was cut off
    usage: Usage = Usage()  # of this call, its retries included
    problem: str = ""  # a sentence, unless the reply is complete

    @property
    def failure(self) -> Failure | None:
        """None also for `out_of_tokens` and `cancelled`, which end a run without being a fault."""
        if self.outcome == "unavailable":
            return Failure("B", "endpoint", self.problem)
        if self.outcome in ("cut_off", "empty", "refused", "too_long"):
            return Failure("A", "bad_reply", self.problem)
        return None


def estimate_tokens(texts: Iterable[str]) -> int:
    """Without the model's tokenizer, and so on the high side."""
    return sum(len(text.encode(errors="replace")) // BYTES_PER_TOKEN + _TOKENS_PER_TEXT for text in texts)
