"""`model_new_ascendc.py`: the model, with a forward that calls the registered operator."""

import ast
from collections.abc import Collection, Sequence
from typing import Any

from generator.compiler.drop_in.fakes import RESULTS, Outcome
from generator.compiler.drop_in.schema import Schema

_FILE = '''"""`ModelNew` takes the arguments and weights of `Model` in model.py, and calls torch.ops.opwright.{name}.

First `pip install ./kernel`. It needs torch and torch_npu. Without an NPU, run under `opwright emulate`.
"""

{math}import sys
from pathlib import Path

import torch
from opwright_{name}.host import {helpers}
{pack}
FOLDER = Path(__file__).resolve().parent
if BUILD != "{build}":
    raise ImportError(f"The opwright_{name} that is installed is another operator's. Install {{FOLDER / 'kernel'}}.")
if str(FOLDER) not in sys.path:
    sys.path.append(str(FOLDER))
Model = load_module(FOLDER / "model.py").Model


class ModelNew(Model):
    def forward({parameters}):
{body}
'''


def model_file(
    name: str, build: str, model: Any, offered: Collection[str], schema: Schema, outcomes: Sequence[Outcome]
) -> str:
    """`model` is ModelNew in model_new_tilelang.py, whose forward only dispatches. `offered` are that file's names."""
    forward = model.body[0]
    given = [ast.unparse(argument) for argument in forward.body[-1].value.args[1:]]
    by_name = dict(zip((each.arg for each in outcomes[0].function.args.args), given, strict=True))
    arguments = [each for position, each in enumerate(given) if position not in schema.packed]
    arguments += [f"*_pack([{', '.join(given[position] for position in schema.packed)}])"] * bool(schema.packed)
    call = [f"torch.ops.opwright.{name}(", *(f"    {argument}," for argument in arguments), ")"]
    lines = _returning(call, {size: _renamed(each, by_name) for size, each in schema.structures.items()})
    used = {node.id for node in ast.walk(ast.parse("\n".join(lines))) if isinstance(node, ast.Name)}
    parameters = ast.unparse(forward.args)
    return _FILE.format(
        name=name,
        build=build,
        math="import math\n" * ("math." in parameters),
        helpers=", ".join(sorted({"BUILD", "load_module"} | used.intersection(offered).difference(given))),
        pack=f"from opwright_{name}.packing import pack as _pack\n" * bool(schema.packed),
        parameters=parameters,
        body="\n".join(f"        {line}" for line in lines),
    )


def _returning(call: list[str], structures: dict[int, str]) -> list[str]:
    *others, (size, last) = structures.items()
    if not others and last == ast.unparse(ast.parse(", ".join(f"{RESULTS}[{at}]" for at in range(size)))):
        return [f"return {call[0]}", *call[1:]]
    if not others and size == 1:
        last = last.replace(f"{RESULTS}[0]", RESULTS)
    choices = (line for size, each in others for line in (f"if len({RESULTS}) == {size}:", f"    return {each}"))
    return [f"{RESULTS} = {call[0]}" if size or others else call[0], *call[1:], *choices, f"return {last}"]


def _renamed(structure: str, names: dict[str, str]) -> str:
    """With a variant's parameters as forward spells them."""
    tree = ast.parse(structure)
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            node.id = names.get(node.id, node.id)
    return ast.unparse(tree)
