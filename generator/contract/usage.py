"""What calls to a language model have used."""

from typing import Self

from msgspec import Struct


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
