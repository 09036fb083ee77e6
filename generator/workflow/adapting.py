"""Writes the model.py of a cann-bench task, whose operator is a plain function in golden.py. Nothing is run."""

import ast
import builtins
import warnings
from pathlib import Path

from msgspec.structs import replace

from generator.contract import Failure, FailureError, Request
from generator.proto import GOLDEN, PROTO, Proto, has_proto, read_proto
from generator.workflow.project import MODEL

ADAPTER = '''\
"""The operator in golden.py, as a model. Its cases and hooks are read from the files beside this one."""

import importlib.util
import sys
from pathlib import Path

import torch

# By path, so that operators in different folders do not share one `golden`.
_spec = importlib.util.spec_from_file_location(f"golden_{{abs(hash(__file__))}}", Path(__file__).with_name("golden.py"))
GOLDEN = sys.modules[_spec.name] = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(GOLDEN)
OPERATOR = GOLDEN.{function}


class Model(torch.nn.Module):
    def forward({parameters}):
        return OPERATOR({arguments})
'''
POSTPROCESS = """
    def postprocess_output(self, output, inputs):
        outputs = output if isinstance(output, (list, tuple)) else [output]
        attributes = {{name: value for name, value in zip({parameters!r}, inputs) if name not in {inputs!r}}}
        return GOLDEN.get_output(**attributes | dict.fromkeys({outputs!r}) | dict(zip({outputs!r}, outputs)))
"""


def with_model(folder: Path, request: Request) -> Request:
    """If the request's model is a golden.py with its proto.yaml in `folder`, the request for a model that calls it."""
    if request.model_file != GOLDEN or not has_proto(folder):
        return request
    if (folder / MODEL).exists():
        raise FailureError(Failure("A", "no_model", f"There is a {MODEL} beside {GOLDEN}. Name that, or remove it."))
    proto = read_proto(folder)
    function, source = _adapter(folder / GOLDEN, proto)
    (folder / MODEL).write_text(source, encoding="utf-8")
    return replace(request, model_file=MODEL, name=function if request.name == Path(GOLDEN).stem else request.name)


def _adapter(golden: Path, proto: Proto) -> tuple[str, str]:
    functions = {node.name: node for node in _parse(golden).body if isinstance(node, ast.FunctionDef)}
    if not (function := functions.get(proto.function) or functions.get(proto.name.lower())):
        message = f"{GOLDEN} has no function {proto.function[:80]!r}, which the `schema` in {PROTO} names."
        raise FailureError(Failure("A", "no_model", message, place=GOLDEN))
    parameters, by_position = _parameters(function.args), [each.arg for each in function.args.posonlyargs]
    declared = [name if default is None else f"{name}={default}" for name, default in parameters.items()]
    source = ADAPTER.format(
        function=function.name,
        parameters=", ".join(["_self" if "self" in parameters else "self", *declared]),
        arguments=", ".join([*by_position, *(f"{name}={name}" for name in parameters if name not in by_position)]),
    )
    if "get_output" in functions:
        source += POSTPROCESS.format(parameters=list(parameters), inputs=proto.inputs, outputs=proto.outputs)
    return function.name, source


def _parse(golden: Path) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(golden.read_bytes())
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        place = f"{GOLDEN}:{getattr(error, 'lineno', None) or 1}"
        message = f"{place}: {type(error).__name__}: {getattr(error, 'msg', error)}"
        raise FailureError(Failure("A", "syntax", message, place=place)) from None


def _parameters(arguments: ast.arguments) -> dict[str, str | None]:
    """Each with the source of its default. Cases are passed by position, so those without one come first."""
    positional = [*arguments.posonlyargs, *arguments.args]
    defaults = [*[None] * (len(positional) - len(arguments.defaults)), *arguments.defaults, *arguments.kw_defaults]
    pairs = sorted(zip([*positional, *arguments.kwonlyargs], defaults, strict=True), key=lambda pair: bool(pair[1]))
    return {each.arg: ast.unparse(_InGolden().visit(default)) if default else None for each, default in pairs}


class _InGolden(ast.NodeTransformer):
    """A default may name one of golden.py's constants."""

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return node if node.id == "torch" or hasattr(builtins, node.id) else ast.Attribute(ast.Name("GOLDEN"), node.id)
