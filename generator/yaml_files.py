"""Reads a user's YAML file as nodes, which know their lines, with messages for the usual slips."""

import re
from pathlib import Path
from typing import Any

import yaml

MAX_DEPTH = 32
_SLIPS = {r"^ *\t": " Indent with spaces, not tabs.", r"^```": " Remove the Markdown fence."}


class YamlError(Exception):
    def __init__(self, message: str, mark: Any = None) -> None:
        super().__init__(message)
        self.line = f":{mark.line + 1}" if mark else ""


def compose(path: Path, max_bytes: int, loader: Any = yaml.CBaseLoader) -> yaml.Node | None:
    """Nodes rather than values: no tag is constructed and no alias expanded."""
    if path.stat().st_size > max_bytes:
        raise YamlError(f"The file is larger than the limit of {max_bytes >> 10:,} KiB.")
    # YAML does not take the no-break spaces of text pasted from a page for indentation.
    text, depth = path.read_text("utf-8-sig", errors="replace").replace("\xa0", " "), 0
    try:
        for event in yaml.parse(text, loader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_DEPTH:
                raise YamlError(f"It is nested more than {MAX_DEPTH} levels deep.", event.start_mark)
        return yaml.compose(text, loader)
    except yaml.MarkedYAMLError as error:
        advice = "".join(words for pattern, words in _SLIPS.items() if re.search(pattern, text, re.MULTILINE))
        raise YamlError(f"This is not valid YAML: {error.problem}.{advice}", error.problem_mark) from None
    except yaml.reader.ReaderError:
        raise YamlError("It holds control characters. Save it as UTF-8 text.") from None


def value_of(mapping: yaml.Node | None, name: str) -> yaml.Node | None:
    pairs = mapping.value if isinstance(mapping, yaml.MappingNode) else []
    found = [
        (key, value) for key, value in pairs if isinstance(key, yaml.ScalarNode) and key.value[:20].lower() == name
    ]
    if len(found) > 1:
        raise YamlError(f"`{name}` appears twice. Keep one.", found[1][0].start_mark)
    return found[0][1] if found else None


def items_of(mapping: yaml.Node | None, name: str) -> list[yaml.Node]:
    return node.value if isinstance(node := value_of(mapping, name), yaml.SequenceNode) else []


def text_of(mapping: yaml.Node | None, name: str) -> str:
    return node.value.strip() if isinstance(node := value_of(mapping, name), yaml.ScalarNode) else ""
