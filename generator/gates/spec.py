"""spec.yaml beside a model: its `op.paradigms` replace the inferred ones. Nothing else in it is read."""

import difflib
import re
from pathlib import Path
from typing import Any, get_args

import yaml
from msgspec.structs import replace

from generator.contract import Failure, FailureError, Paradigm, Profile

SPEC_FILES = ("spec.yaml", "spec.yml")
MAX_BYTES = 2**18
MAX_DEPTH = 32
FORM = "Write, for example, `op: {paradigms: [Reduction, NumericalStable]}`."
_SLIPS = {r"^ *\t": " Indent with spaces, not tabs.", r"^```": " Remove the Markdown fence."}
_PARADIGMS: dict[str, Paradigm] = {name.lower(): name for name in get_args(Paradigm)}


class _SpecError(Exception):
    def __init__(self, message: str, mark: Any = None) -> None:
        super().__init__(message)
        self.line = f":{mark.line + 1}" if mark else ""


def spec_file(folder: Path) -> Path | None:
    return next((folder / name for name in SPEC_FILES if (folder / name).is_file()), None)


def with_spec(profile: Profile, spec: Path) -> Profile:
    """Raises FailureError for a bad spec. A file that describes no operator may be the model's own, and is let be."""
    try:
        declared = _declared(_compose(spec))
    except _SpecError as error:
        place = spec.name + error.line
        raise FailureError(Failure("A", "bad_spec", f"{place}: {error}", place=place)) from None
    if declared == ["Stateful"]:  # it only modifies a main paradigm
        declared = ["Elementwise", "Stateful"]
    return replace(profile, paradigms=declared, inferred_paradigms=profile.paradigms) if declared else profile


def _compose(spec: Path) -> yaml.Node | None:
    """Nodes rather than values: no tag is constructed and no alias expanded."""
    if spec.stat().st_size > MAX_BYTES:
        raise _SpecError(f"The file is larger than the limit of {MAX_BYTES >> 10} KiB.")
    # YAML does not take the no-break spaces of text pasted from a page for indentation.
    text, depth = spec.read_text("utf-8-sig", errors="replace").replace("\xa0", " "), 0
    try:
        for event in yaml.parse(text, yaml.CBaseLoader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_DEPTH:
                raise _SpecError(f"It is nested more than {MAX_DEPTH} levels deep.", event.start_mark)
        return yaml.compose(text, yaml.CBaseLoader)
    except yaml.MarkedYAMLError as error:
        advice = "".join(words for pattern, words in _SLIPS.items() if re.search(pattern, text, re.MULTILINE))
        raise _SpecError(f"This is not valid YAML: {error.problem}.{advice}", error.problem_mark) from None
    except yaml.reader.ReaderError:
        raise _SpecError("It holds control characters. Save it as UTF-8 text.") from None


def _declared(root: yaml.Node | None) -> list[Paradigm]:
    operator, misplaced = _value(root, "op"), _value(root, "paradigms") or _value(root, "op.paradigms")
    if not (found := operator or misplaced):
        return []
    if not (listed := _value(operator, "paradigms")):
        raise _SpecError(f"There is no `paradigms` under `op`. {FORM}", found.start_mark)
    items = dict.fromkeys(listed.value) if isinstance(listed, yaml.SequenceNode) else [listed]
    if not (names := list(dict.fromkeys(name for item in items for name in _names(item)))):
        raise _SpecError(f"`op.paradigms` is empty. {FORM}", listed.start_mark)
    return names


def _value(mapping: yaml.Node | None, name: str) -> yaml.Node | None:
    pairs = mapping.value if isinstance(mapping, yaml.MappingNode) else []
    found = [
        (key, value) for key, value in pairs if isinstance(key, yaml.ScalarNode) and key.value[:20].lower() == name
    ]
    if len(found) > 1:
        raise _SpecError(f"`{name}` appears twice. Keep one.", found[1][0].start_mark)
    return found[0][1] if found else None


def _names(item: yaml.Node) -> list[Paradigm]:
    """Case, spaces, hyphens and underscores do not matter, and one string may list several."""
    if not isinstance(item, yaml.ScalarNode):
        raise _SpecError(f"`op.paradigms` must be a list of names. {FORM}", item.start_mark)
    names = []
    for word in filter(str.strip, re.split("[,;+\uff0c\u3001]", item.value)):
        if (key := re.sub(r"[\W_]", "", word).lower()) not in _PARADIGMS:
            close = difflib.get_close_matches(key[:40], _PARADIGMS, n=1)
            advice = f"Did you mean {_PARADIGMS[close[0]]}?" if close else f"Use: {', '.join(_PARADIGMS.values())}."
            raise _SpecError(f"{word.strip()[:40]!r} is not a paradigm. {advice}", item.start_mark)
        names.append(_PARADIGMS[key])
    return names
