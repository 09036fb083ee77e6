"""What the page and the REST endpoint share: a request's files, and the terms on which its user hands them in."""

from collections.abc import Mapping
from typing import Annotated, Any, TypeVar

import msgspec
from django.utils.datastructures import MultiValueDict
from django.utils.translation import gettext as _

from knowledge_base import access
from knowledge_base.errors import QueryError
from knowledge_base.ingest import sources
from knowledge_base.ingest.batch import Terms

Parsed = TypeVar("Parsed")


class Options(msgspec.Struct, forbid_unknown_fields=True):  # a misspelt dry_run must not write
    dry_run: Annotated[bool, msgspec.Meta(description="Report what would happen, and change nothing.")] = False
    into: Annotated[str, msgspec.Meta(description="A folder of the bundle to put the files in.")] = ""
    overwrite: Annotated[bool, msgspec.Meta(description="Curators only: also replace what was edited here.")] = False

    def terms(self, user: Any) -> Terms:
        return Terms(access.actor_of(user), access.is_curator(user), self.dry_run, self.into, self.overwrite)


def parsed(kind: type[Parsed], given: Mapping[str, Any]) -> Parsed:
    try:
        return msgspec.convert({key: given[key] for key in given if key != "csrfmiddlewaretoken"}, kind, strict=False)
    except (msgspec.ValidationError, UnicodeEncodeError) as error:
        raise QueryError(f"{str(error)[:200]}.") from None


def files_of(uploaded: MultiValueDict[str, Any]) -> list[sources.File]:
    streams = [stream for _field, streams in uploaded.lists() for stream in streams]
    if not streams:
        raise sources.SourceError(_("Choose at least one file."))
    return sources.counted(file for stream in streams for file in sources.from_stream(stream.name, stream))
