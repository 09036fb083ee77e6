"""Which cards a card's Markdown links lead to."""

import posixpath
import re
from urllib.parse import quote, unquote

from knowledge_base import sections

# The target of an inline link or of a reference's definition, bare or in angle brackets.
_TARGET = re.compile(r"\](?:\(|: )[ \t]*(?:<([^<>\n]{1,1000})>|([^\s()<>]{1,1000}))")
_INLINE_CODE = re.compile(r"``[^\n]{1,1000}?``|`[^`\n]+`")


def resolve(card_id: str, target: str) -> str:
    """The id of the card that a relative or bundle-rooted link names; empty for any other link."""
    path = target.partition("#")[0]
    if not path.endswith(".md") or ":" in path or path.startswith("//"):
        return ""
    resolved = posixpath.normpath(posixpath.join("/", posixpath.dirname(card_id), unquote(path)))
    other = resolved.lstrip("/").removesuffix(".md")
    return other if other.isprintable() and posixpath.basename(other) not in ("", "index", "log") else ""


def linked_from(card_id: str, body: str) -> list[str]:
    """Each other card that the body links to, whether or not it exists."""
    found = dict.fromkeys(resolve(card_id, target) for target in _targets_in_prose(body))
    return [other for other in found if other not in ("", card_id)]


def rooted(card_id: str, body: str) -> str:
    """The body with its relative links to cards written from the bundle's root, so that it can move elsewhere."""
    in_prose = set(_targets_in_prose(body))

    def root(match: re.Match[str]) -> str:
        target = match[1] or match[2]
        other = resolve(card_id, target) if target in in_prose else ""
        return match[0].replace(target.partition("#")[0], quote(f"/{other}.md"), 1) if other else match[0]

    return _TARGET.sub(root, body)


def _targets_in_prose(body: str) -> list[str]:
    prose = _INLINE_CODE.sub(" ", sections.without_code(body)) if ".md" in body else ""
    return [bracketed or bare for bracketed, bare in _TARGET.findall(prose)]
