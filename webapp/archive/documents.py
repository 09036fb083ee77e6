"""Archived tasks as JSON, for REST, MCP and the command."""

from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct, structs

from generator import contract
from webapp.archive import similarity, store
from webapp.archive.models import ArchivedTask
from webapp.archive.records import Claim, LeftOut, Origin

SIMILAR_SHOWN = 5
Inferred = Meta(description="Inferred from the files' text, if the task was imported.")


class Withdrawal(Struct, frozen=True):
    at: datetime
    by: str
    reason: str


class StoredFile(Struct, frozen=True):
    path: str
    bytes: int


class Summary(Struct, frozen=True, kw_only=True):
    id: str
    name: str
    description: str
    origin: Origin
    verification: Annotated[str, Meta(description='"passed on the emulator" or on a device, or "not verified here".')]
    verified_on: contract.Executor | None
    target: Annotated[str | None, Inferred]
    profile: Annotated[contract.Profile, Inferred]
    added: datetime
    withdrawn: Withdrawal | None


class Detail(Summary, frozen=True, kw_only=True):
    added_by: Annotated[str | None, Meta(description="Who accepted or imported it.")]
    run_id: Annotated[int | None, Meta(description="The run that was accepted, which may have been deleted since.")]
    digest: str
    result: Annotated[contract.Result | None, Meta(description="The judge's. An imported task has none.")]
    upstream_claims: list[Claim]
    similar_tasks: list[contract.SimilarTask]
    files: list[StoredFile]
    left_out: list[LeftOut]


def summary(task: ArchivedTask) -> Summary:
    record = task.record
    return Summary(
        id=record.id,
        name=record.name,
        description=record.description,
        origin=record.origin,
        verification=f"passed on the {record.verified_on}" if record.verified_on else "not verified here",
        verified_on=record.verified_on,
        target=record.target,
        profile=record.profile,
        added=record.added,
        withdrawn=Withdrawal(task.withdrawn, task.withdrawn_by, task.withdrawn_because) if task.withdrawn else None,
    )


def detail(task: ArchivedTask) -> Detail:
    record = task.record
    return Detail(
        **structs.asdict(summary(task)),
        added_by=record.added_by,
        run_id=record.run_id,
        digest=record.digest,
        result=record.result,
        upstream_claims=record.claims,
        similar_tasks=similarity.similar_tasks(record.profile, record.target, SIMILAR_SHOWN, besides=record.id),
        files=[StoredFile(file.name, file.size) for file in store.files_of(task).values()],
        left_out=record.left_out,
    )
