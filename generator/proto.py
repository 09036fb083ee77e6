"""proto.yaml, which declares the operator of a cann-bench task folder. Its precision thresholds are not read."""

from dataclasses import dataclass
from pathlib import Path

from generator.contract import Failure, FailureError
from generator.yaml_files import YamlError, compose, items_of, text_of, value_of

PROTO, GOLDEN = "proto.yaml", "golden.py"
CASE_TABLES = ("cases.yaml", "cases.csv")
MAX_BYTES = 2**18
MAX_ITEMS = 256


@dataclass(frozen=True)
class Proto:
    name: str
    function: str  # as the schema calls it
    inputs: list[str]
    attributes: dict[str, str]  # each one's type, in lower case
    outputs: list[str]
    uncompared: dict[int, str]  # outputs by position. Indices that `index_gather` ties to values are compared


def has_proto(folder: Path) -> bool:
    return all((folder / name).is_file() for name in (PROTO, GOLDEN))


def read_proto(folder: Path) -> Proto:
    try:
        return _read(folder / PROTO)
    except YamlError as error:
        place = PROTO + error.line
        raise FailureError(Failure("A", "bad_spec", f"{place}: {error}", place=place)) from None


def _read(path: Path) -> Proto:
    if not (operator := value_of(compose(path, MAX_BYTES), "operator")):
        raise YamlError("There is no `operator` at its top level.")
    inputs, attributes, outputs = lists = [items_of(operator, name) for name in ("inputs", "attrs", "outputs")]
    if sum(map(len, lists)) > MAX_ITEMS:
        raise YamlError(f"It has more than the limit of {MAX_ITEMS} inputs, attributes and outputs.")
    if nameless := [item for item in inputs + attributes + outputs if not text_of(item, "name")]:
        raise YamlError("This item has no `name`.", nameless[0].start_mark)
    return Proto(
        name=text_of(operator, "name"),
        function=text_of(operator, "schema").partition("(")[0].strip(),
        inputs=[text_of(item, "name") for item in inputs],
        attributes={text_of(item, "name"): text_of(item, "type").lower() for item in attributes},
        outputs=[text_of(item, "name") for item in outputs],
        uncompared={
            number: text_of(item, "name")
            for number, item in enumerate(outputs)
            if text_of(item, "compare").lower() == "false" and not value_of(item, "index_gather")
        },
    )
