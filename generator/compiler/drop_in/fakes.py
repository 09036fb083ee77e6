"""What a variant returns, read from its host code, and the fake variant that gives only those shapes."""

import ast
import re
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from generator.compiler.names import python_tuple
from generator.compiler.variants import Variant

if TYPE_CHECKING:
    from generator.compiler.drop_in.schema import Schema

RESULTS = "_results"


@dataclass(frozen=True)
class Outcome:
    """An operator may not return an argument, so ModelNew does that for one that was changed in place."""

    variant: Variant
    function: ast.FunctionDef
    fakes: list[str]  # Python for each tensor that the operator returns
    structure: str  # Python for the model's result, from those tensors and the variant's parameters
    changed: set[str]  # parameters that hold a tensor which changes in place


def outcome_of(function: Any, variant: Variant) -> Outcome:
    traced, outputs, fakes = variant.trace, iter(variant.program.outputs), list[str]()
    device = next((f"{name}.device" for name in traced.tensors.values()), '"npu"')
    changed = {
        name: path for name in traced.tensors.values() if (path := traced.bindings.get(name, name)) in traced.changed
    }

    def leaf(node: ast.expr) -> ast.expr:
        if (text := ast.unparse(node)) in changed:
            return ast.parse(changed[text], mode="eval").body
        if any(isinstance(each, ast.Name) and each.id in changed for each in ast.walk(node)):  # a part of one
            fakes.append(f"torch.empty_like({text}, memory_format=torch.contiguous_format)")
        else:
            output = next(outputs)
            fakes.append(f"torch.empty({python_tuple(output.shape)}, dtype=torch.{output.dtype}, device={device})")
        return ast.Subscript(ast.Name(RESULTS), ast.Constant(len(fakes) - 1))

    structure = ast.unparse(_Leaves(leaf).visit(deepcopy(function.body[-1].value or ast.Constant(None))))
    return Outcome(variant, function, fakes, structure, {path.partition("[")[0] for path in traced.changed})


class _Leaves(ast.NodeTransformer):
    """Replaces the tensors in a returned expression, and keeps the containers."""

    def __init__(self, leaf: Callable[[ast.expr], ast.expr]) -> None:
        self.visit_Name = self.visit_Subscript = self._leaf = leaf  # type: ignore[assignment]

    def visit_Call(self, node: ast.Call) -> ast.expr:
        if getattr(node.func, "attr", getattr(node.func, "id", "")) == "view":
            return self._leaf(node)
        return ast.Call(node.func, [*map(self.visit, node.args)], [*map(self.visit, node.keywords)])


def fake_of(number: int, outcome: Outcome, schema: "Schema") -> str:
    """It tests the variant's conditions, and none of those that choose a kernel, which would fix dynamic sizes."""
    function, variant = outcome.function, outcome.variant
    accepting = function.body[: 1 + len(variant.trace.bindings) + bool(variant.conditions)]
    lines = [line for statement in accepting for line in ast.unparse(statement).splitlines()]
    lines = [re.sub(r"(isinstance\([^,]+, )(int|float)\)", _also_symbolic, line) for line in lines]
    known = {*variant.trace.bindings, *(each.arg for each in function.args.args)}
    sizes = {symbol.name for output in variant.program.outputs for size in output.shape for symbol in size.free_symbols}
    lines += [f"{name} = torch.library.get_ctx().new_dynamic_size()" for name in sorted(sizes - known)]
    returned = [*outcome.fakes, *["torch.empty(0)"] * schema.padding(outcome)]
    lines.append(f"return [{', '.join(returned)}]")
    return "\n    ".join([f"def fake_{number}({ast.unparse(function.args)}):", *lines])


def _also_symbolic(test: re.Match[str]) -> str:
    return f"{test[1]}{test[2]} | torch.Sym{test[2].title()})"
