"""What is known about an archived task. It is settled when the task enters the archive, and never changes."""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct
from rest_framework.exceptions import APIException

from generator import contract

Origin = Literal["accepted", "shipped", "imported"]


class ArchiveError(APIException):
    """The archive cannot do what was asked. The message says why."""

    status_code = 400


class Claim(Struct, frozen=True):
    """A line in which an imported task states a result or a time. Nothing here has checked it."""

    file: str
    line: int
    text: str


class LeftOut(Struct, frozen=True):
    """A file of an imported folder that the archive does not hold."""

    path: str
    cause: str


class Record(Struct, frozen=True, kw_only=True):
    id: str
    name: str
    origin: Origin
    digest: Annotated[str, Meta(description="SHA-256 over the paths and contents of the task's files.")]
    added: datetime
    added_by: Annotated[str | None, Meta(description="Who accepted or imported it.")] = None
    run_id: int | None = None
    description: str = ""
    target: Annotated[str | None, Meta(description="Inferred from the files, if the task was imported.")]
    profile: Annotated[contract.Profile, Meta(description="Inferred from the files, if the task was imported.")]
    result: Annotated[contract.Result | None, Meta(description="The judge's. An imported task has none.")] = None
    claims: list[Claim] = []
    left_out: list[LeftOut] = []

    @property
    def verified_on(self) -> contract.Executor | None:
        return self.result.executed_on if self.result else None
