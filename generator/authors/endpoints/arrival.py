"""A reply while it arrives, in terms that both protocols share."""

import re
from dataclasses import dataclass, field
from typing import Annotated, Literal

from msgspec import Meta

from generator.authors.endpoints.messages import BYTES_PER_TOKEN, Prompt
from generator.contract import Usage

Count = Annotated[int, Meta(ge=0, le=2**31)] | None
Ending = Literal["complete", "cut_off", "refused"]
# Open models reason inside the text unless their server parses it out, and some templates hold the opening tag.
_THOUGHTS = re.compile(r"\A(?:\s*<think>.*?(?:</think>|\Z)|.*?^</think>)", re.DOTALL | re.MULTILINE)


@dataclass
class Arrival:
    accepted: bool = False  # the model may have set to work, so the try costs tokens however it ends
    ending: Ending | None = None
    refusal: str = ""
    size: int = 0  # in bytes, reasoning too
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    _pieces: list[str] = field(default_factory=list)

    def add(self, text: str = "", reasoning: str = "") -> None:
        self._pieces.append(text)
        self.size += len((text + reasoning).encode(errors="replace"))

    @property
    def text(self) -> str:
        return _THOUGHTS.sub("", "".join(self._pieces)).encode(errors="replace").decode()

    def usage(self, prompt: Prompt) -> Usage:
        if not self.accepted:
            return Usage()
        return Usage(
            calls=1,
            input_tokens=self.input_tokens or prompt.tokens,
            output_tokens=self.output_tokens or -(-self.size // BYTES_PER_TOKEN),
            cached_tokens=self.cached_tokens,
            estimated=not self.input_tokens or bool(self.size and not self.output_tokens),
        )
