"""spec.yaml beside a model: its `op.paradigms` replace the inferred ones. Nothing else in it is read."""

import difflib
import re
from pathlib import Path
from typing import get_args

import yaml
from msgspec.structs import replace

from generator.contract import Failure, FailureError, Paradigm, Profile
from generator.yaml_files import YamlError, compose, value_of

SPEC_FILES = ("spec.yaml", "spec.yml")
MAX_BYTES = 2**18
FORM = "Write, for example, `op: {paradigms: [Reduction, NumericalStable]}`."
_PARADIGMS: dict[str, Paradigm] = {name.lower(): name for name in get_args(Paradigm)}


def spec_file(folder: Path) -> Path | None:
    return next((folder / name for name in SPEC_FILES if (folder / name).is_file()), None)


def with_spec(profile: Profile, spec: Path) -> Profile:
    """Raises FailureError for a bad spec. A file that describes no operator may be the model's own, and is let be."""
    try:
        declared = _declared(compose(spec, MAX_BYTES))
    except YamlError as error:
        place = spec.name + error.line
        raise FailureError(Failure("A", "bad_spec", f"{place}: {error}", place=place)) from None
    if declared == ["Stateful"]:  # it only modifies a main paradigm
        declared = ["Elementwise", "Stateful"]
    return replace(profile, paradigms=declared, inferred_paradigms=profile.paradigms) if declared else profile


def _declared(root: yaml.Node | None) -> list[Paradigm]:
    operator, misplaced = value_of(root, "op"), value_of(root, "paradigms") or value_of(root, "op.paradigms")
    if not (found := operator or misplaced):
        return []
    if not (listed := value_of(operator, "paradigms")):
        raise YamlError(f"There is no `paradigms` under `op`. {FORM}", found.start_mark)
    items = dict.fromkeys(listed.value) if isinstance(listed, yaml.SequenceNode) else [listed]
    if not (names := list(dict.fromkeys(name for item in items for name in _names(item)))):
        raise YamlError(f"`op.paradigms` is empty. {FORM}", listed.start_mark)
    return names


def _names(item: yaml.Node) -> list[Paradigm]:
    """Case, spaces, hyphens and underscores do not matter, and one string may list several."""
    if not isinstance(item, yaml.ScalarNode):
        raise YamlError(f"`op.paradigms` must be a list of names. {FORM}", item.start_mark)
    names = []
    for word in filter(str.strip, re.split("[,;+\uff0c\u3001]", item.value)):
        if (key := re.sub(r"[\W_]", "", word).lower()) not in _PARADIGMS:
            close = difflib.get_close_matches(key[:40], _PARADIGMS, n=1)
            advice = f"Did you mean {_PARADIGMS[close[0]]}?" if close else f"Use: {', '.join(_PARADIGMS.values())}."
            raise YamlError(f"{word.strip()[:40]!r} is not a paradigm. {advice}", item.start_mark)
        names.append(_PARADIGMS[key])
    return names
