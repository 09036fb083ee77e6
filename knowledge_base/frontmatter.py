"""The YAML at the top of a card: read fast and within limits, edited without disturbing what a person wrote."""

import io
import re
from collections.abc import Mapping
from typing import Any

import yaml

from knowledge_base.errors import BrokenCardError

MAX_CHARACTERS = 65_536
MAX_ALIASES = 20
MAX_DEPTH = 20

_OPENING = re.compile(r"\s*---[ \t]*\n")
_CLOSING = re.compile(r"^(?:---|\.\.\.)[ \t]*$\n?", re.MULTILINE)
# Text pasted from a page has no-break spaces, which YAML does not take for indentation or for a gap.
_GAP = re.compile(r"(?:^|(?<=[:,-]))[ \xa0]+", re.MULTILINE)


class _TextLoader(yaml.CBaseLoader):
    """Keeps every value as it was typed, so that the tags `507035`, `0x10` and `no` stay words."""

    def construct_scalar(self, node: Any) -> Any:
        return None if not node.style and node.value in ("", "~", "null") else node.value

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        mapping = super().construct_mapping(node, deep)
        seen = set()
        for key, _ in node.value:
            if key.value in seen:
                raise yaml.MarkedYAMLError(problem=f"the key '{key.value}' appears twice", problem_mark=key.start_mark)
            seen.add(key.value)
        return mapping


def split(text: str) -> tuple[str, str]:
    """The front matter, empty if there is none, and the body."""
    text = io.StringIO(text.removeprefix("\ufeff"), newline=None).read()  # as it will be once read from a file
    opening = _OPENING.match(text)
    if not opening:
        return "", text
    closing = _CLOSING.search(text, opening.end())
    if not closing:
        raise BrokenCardError("the front matter has no closing '---' line")
    return text[opening.end() : closing.start()], text[closing.end() :]


def read(text: str) -> tuple[dict[str, Any], str]:
    """The fields and the body of a card's text."""
    source, body = split(text)
    source = _with_plain_gaps(source)
    try:
        _check_limits(source)
        fields = yaml.load(source, _TextLoader) or {}
    except yaml.MarkedYAMLError as error:
        lines_above = text.count("\n", 0, text.index("---")) + 1
        line = lines_above + (error.problem_mark.line if error.problem_mark else 0) + 1
        raise BrokenCardError(f"broken YAML on line {line}: {error.problem}") from None
    except yaml.reader.ReaderError as error:
        raise BrokenCardError(f"broken YAML: {error.reason}") from None
    if not isinstance(fields, dict):
        raise BrokenCardError("the front matter is not a list of 'key: value' lines")
    return fields, body


def write(source: str, changes: Mapping[str, Any], body: str, without: tuple[str, ...] = ()) -> str:
    """A card's text with `changes` made to its front matter. Other keys, their order and comments survive."""
    fields = editable(source)
    for key in without:
        fields.pop(key, None)
    fields.update(changes)
    edited = io.StringIO()
    _editor().dump(fields, edited)
    # The editor takes a line of comment to belong to the key above it, and drops it with that key.
    kept = edited.getvalue()
    orphans = "".join(
        f"{line}\n" for line in _with_plain_gaps(source).split("\n") if line[:1] == "#" and line not in kept
    )
    return f"---\n{kept}{orphans}---\n{body}"


def editable(source: str) -> dict[str, Any]:
    """The fields as values that `write` puts back as they were typed, with their comments."""
    from ruamel.yaml import CommentedMap, YAMLError

    blank = CommentedMap()
    blank.fa.set_block_style()  # or a first front matter of plain values would be written on one line
    try:
        return _editor().load(_with_plain_gaps(source)) or blank
    except (YAMLError, ValueError) as error:
        raise BrokenCardError(f"the front matter cannot be edited: {error}") from None


def _editor() -> Any:
    from ruamel.yaml import YAML  # it is slow, and only writers need it

    editor = YAML()
    editor.preserve_quotes = True
    editor.default_flow_style = None
    editor.width = 4096
    editor.indent(sequence=4, offset=2)
    return editor


def _with_plain_gaps(source: str) -> str:
    return _GAP.sub(lambda gap: " " * len(gap[0]), source) if "\xa0" in source else source


def _check_limits(source: str) -> None:
    """Walks the parser's events, which neither recurses nor expands an alias."""
    if len(source) > MAX_CHARACTERS:
        raise BrokenCardError(f"the front matter is longer than {MAX_CHARACTERS:,} characters")
    aliases = depth = 0
    for event in yaml.parse(source, _TextLoader):
        aliases += isinstance(event, yaml.AliasEvent)
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if aliases > MAX_ALIASES:
            raise BrokenCardError(f"the front matter has more than {MAX_ALIASES} YAML aliases")
        if depth > MAX_DEPTH:
            raise BrokenCardError(f"the front matter is nested more than {MAX_DEPTH} levels deep")
    if aliases and _expanded_length(yaml.compose(source, _TextLoader)) > MAX_CHARACTERS:
        raise BrokenCardError(f"YAML aliases make the front matter longer than {MAX_CHARACTERS:,} characters")


def _expanded_length(root: Any) -> int:
    """Counts no further than the limit, so even an alias inside its own anchor comes to an end."""
    length, pending = 0, [root]
    while pending and length <= MAX_CHARACTERS:
        value = pending.pop().value
        length += len(value)
        if isinstance(value, list):
            pending += [node for item in value for node in (item if isinstance(item, tuple) else [item])]
    return length
