"""What `opwright doctor` checks. A check never raises: what goes wrong is its answer."""

from typing import Literal

from msgspec import Struct

# Something that is absent is not needed on this machine. An operator is wrong; anything else that fails is broken.
Status = Literal["ok", "absent", "warning", "wrong", "broken"]


class Check(Struct, frozen=True):
    name: str
    status: Status
    found: str
    fix: str | None = None
