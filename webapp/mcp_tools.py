"""The knowledge base's verbs, and handing in, as MCP tools."""

from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

from django_mcpz.server import ToolError
from msgspec import Meta, Struct

from knowledge_base import access, verbs
from knowledge_base.access import Role, needs
from knowledge_base.ingest.batch import Terms, ingest_text
from knowledge_base.library import live_library
from webapp.mcp import tool

DryRun = Annotated[bool, Meta(description="Report what would happen, and change nothing.")]


class Trace(Struct, frozen=True):
    text: Annotated[str, Meta(description="The whole trace.md, with errors quoted as they appeared.")]
    dry_run: DryRun = False


class Submission(Struct, frozen=True):
    id: Annotated[str, Meta(description="Its path in the bundle, such as runbooks/field_notes/tail_copy_overrun.")]
    text: Annotated[str, Meta(description="Markdown, after YAML front matter with type, title, description and tags.")]
    dry_run: DryRun = False


def _offer(verb: Callable[[Any, verbs.Caller], Struct], role: Role) -> None:
    @tool(read_only=role == Role.READER)
    @needs(role)
    @wraps(verb)
    def call(asked: Struct, user: Any) -> Struct:
        return verb(asked, verbs.Caller("mcp", user.get_username()))


for reading in (verbs.preflight, verbs.search, verbs.get, verbs.neighbors, verbs.grep, verbs.discover):
    _offer(reading, Role.READER)
_offer(verbs.feedback, Role.ENGINEER)


@tool(read_only=False)
@needs(Role.ENGINEER)
def submit_trace(trace: Trace, user: Any) -> Struct:
    """Hand in the record of a task, in English or Chinese: each error met, its cause and what fixed it.

    Each root cause becomes a draft for a curator. Secrets and private paths are redacted. A repeat changes nothing.
    """
    return _hand_in("trace.md", trace.text, trace.dry_run, user)


@tool(read_only=False, destructive=True)  # a curator's card can replace one that was ingested before
@needs(Role.ENGINEER)
def submit_card(card: Submission, user: Any) -> Struct:
    """Hand in one lesson as a card, under the headings Symptom, Cause and Fix. Search first, to avoid a duplicate.

    Unless you are a curator it waits as a draft, or as a proposed change if the id is taken.
    """
    return _hand_in(f"{card.id.removesuffix('.md')}.md", card.text, card.dry_run, user)


def _hand_in(name: str, text: str, dry_run: bool, user: Any) -> Struct:
    report = ingest_text(live_library(), name, text, Terms(access.actor_of(user), access.is_curator(user), dry_run))
    if report.files and report.refused == len(report.files):
        raise ToolError(f"Refused: {report.files[0].cause}")
    return report
