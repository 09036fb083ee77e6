"""What a run has used: of its host, and of a language model."""

from typing import Self

from msgspec import Struct


class Resources(Struct, frozen=True):
    """Of a job, or of all a run's jobs. Their peak is an upper bound: the sum of the peaks of those that overlapped."""

    cpu_seconds: float = 0.0
    peak_bytes: int = 0


class Usage(Struct, frozen=True):
    calls: int = 0
    input_tokens: int = 0  # those read from the provider's cache too
    output_tokens: int = 0  # reasoning too
    cached_tokens: int = 0
    estimated: bool = False  # the server gave no count for some call, so its share is our estimate

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: Self) -> Self:
        return type(self)(
            self.calls + other.calls,
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.cached_tokens + other.cached_tokens,
            self.estimated or other.estimated,
        )
