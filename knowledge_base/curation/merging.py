"""The text that a card gets when a proposal is applied to it, or another card is folded into it."""

from functools import lru_cache
from typing import Any, NamedTuple

from knowledge_base import frontmatter, links, listings, proposals, sections
from knowledge_base.cards import Card
from knowledge_base.curation import diffs
from knowledge_base.curation.editing import opened, text_of
from knowledge_base.errors import CardError
from knowledge_base.journal import Journal
from knowledge_base.library import Library

_REVIEW_KEYS = (*proposals.TRUST_KEYS, "amends", "amends_version", "duplicate_of")


class Amendment(NamedTuple):
    """Both texts are without the keys that record a review, which are not the proposal's to change."""

    current: str
    amended: str
    clean: bool  # False if the card has since changed in the same lines; `amended` then has conflict markers


def amendment(library: Library, proposal: Card) -> Amendment:
    """What approving the proposal would do to its card, keeping whatever was changed there in the meantime."""
    current, proposed = _content(opened(library, proposal.amends)[0]), _content(proposal.text)
    version = frontmatter.read(proposal.text)[0].get("amends_version")
    base = Journal(library.folder).content(proposal.amends, str(version))
    if base is None or not current:
        return Amendment(current, proposed, True)
    return Amendment(current, *diffs.combine(_content(text_of(base)), current, proposed))


def merged(library: Library, target: Card, source: Card) -> str:
    return amendment(library, source).amended if source.amends == target.id else _folded(target, source)


def _folded(target: Card, source: Card) -> str:
    """The target with the source's text as a last section, and with its tags, names and sources too."""
    ours, theirs = (frontmatter.editable(frontmatter.split(card.text)[0]) for card in (target, source))
    changes: dict[str, Any] = {}
    for key, old, new in (("tags", target.tags, source.tags), ("aliases", target.aliases, source.aliases)):
        if added := [word for word in new if word not in old]:
            changes[key] = extended(ours[key], added) if isinstance(ours.get(key), list) else old + added
    if theirs.get("resource") not in (None, "", ours.get("resource")):
        theirs["sources"] = extended(theirs.get("sources"), [{"resource": theirs["resource"]}])
    for key in ("sources", "source_tasks"):
        if added := [item for item in _listed(theirs.get(key)) if item not in _listed(ours.get(key))]:
            changes[key] = extended(ours.get(key), added)
    body = f"{target.body.rstrip()}\n\n## {source.title}\n\n{_as_section(source)}\n"
    return frontmatter.write(frontmatter.split(target.text)[0], changes, body)


def extended(value: Any, items: list[Any]) -> list[Any]:
    """An editable field with more items. A list is extended in place, so that its comments stay."""
    listed = _listed(value)
    listed.extend(items)
    return listed


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []


@lru_cache(maxsize=32)  # editing YAML is slow, and most cards are still as their proposals found them
def _content(text: str) -> str:
    try:
        return text and proposals.edited(text, {"status": "stable"}, without=_REVIEW_KEYS)
    except CardError:  # a proposal may be what mends the card
        return text


def _as_section(card: Card) -> str:
    """Its headings move below the new one, its own title goes, and its links still lead to the same cards."""
    body = card.body
    for heading in reversed(list(sections.headings(body))):
        line = "" if heading.title == card.title else f"{'#' * min(max(heading.level + 1, 3), 6)} {heading.title}"
        body = body[: heading.start] + line + body[heading.end :]
    origin = f"Merged from {listings.link(card.id, f'/{card.id}.md')}. {card.description}".strip()
    return f"{origin}\n\n{links.rooted(card.id, body).strip()}"
