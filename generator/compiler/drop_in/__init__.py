"""The operator as `torch.ops.opwright.<name>`: the wheel's host code, and the model_new_ascendc.py that calls it.

Both are cut from the text of model_new_tilelang.py, so the wheel dispatches and launches exactly as what was judged.
"""

import ast
import hashlib
from collections import defaultdict
from collections.abc import Sequence

from generator.compiler.drop_in.fakes import Outcome, fake_of, outcome_of
from generator.compiler.drop_in.model import model_file
from generator.compiler.drop_in.schema import Schema, schema_of
from generator.compiler.variants import Variant
from generator.contract import DropIn

_DOCSTRING = (
    '"""Picks a variant, allocates its buffers and launches its kernels. A fake variant only gives the shapes."""'
)
_KERNELS = "from .launching import Kernels\n\nkernels = Kernels()"


def drop_in(name: str, host: str, variants: Sequence[Variant]) -> DropIn:
    """`host` is the text of model_new_tilelang.py."""
    module, lines = ast.parse(host), host.splitlines()
    defined = {_name_of(statement): statement for statement in module.body}
    functions = [defined[f"variant_{number}"] for number in range(1, len(variants) + 1)]
    outcomes = [outcome_of(*pair) for pair in zip(functions, variants, strict=True)]
    schema = schema_of(variants, outcomes)

    def between(first: int | None, last: int | None) -> str:
        return "\n".join(lines[first:last]).strip()

    parts = [
        f"{_DOCSTRING}\n\n{between(module.body[0].end_lineno, defined['FOLDER'].lineno - 1)}",
        _KERNELS,
        between(defined["kernels"].end_lineno, defined["ModelNew"].lineno - 1),
        *(fake_of(number, outcome, schema) for number, outcome in enumerate(outcomes, 1)),
        _table_of_fakes(variants),
    ]
    text = "\n\n\n".join([*parts, _declarations(name, schema, outcomes)])
    build = hashlib.sha256(text.encode()).hexdigest()[:16]
    model = model_file(name, build, defined["ModelNew"], defined.keys(), schema, outcomes)
    return DropIn(f'{text}\nBUILD = "{build}"\n', model)


def _name_of(statement: ast.stmt) -> str:
    if isinstance(statement, ast.Assign):
        return ast.unparse(statement.targets[0])
    return getattr(statement, "name", "")


def _table_of_fakes(variants: Sequence[Variant]) -> str:
    by_key = defaultdict(list)
    for number, variant in enumerate(variants, 1):
        by_key[variant.key].append(f"fake_{number}")
    return "\n".join(["FAKES = {", *(f"    {key!r}: [{', '.join(names)}]," for key, names in by_key.items()), "}"])


def _declarations(name: str, schema: Schema, outcomes: Sequence[Outcome]) -> str:
    padded = {f"variant_{number}": schema.padding(each) for number, each in enumerate(outcomes, 1)}
    values = {
        "NAME": name,
        "SCHEMA": schema.text,
        "PACKED": schema.packed,
        "PADDING": {variant: count for variant, count in padded.items() if count},
    }
    return "\n".join(f"{key} = {value!r}" for key, value in values.items())
