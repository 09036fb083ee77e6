"""What a forward does to its arguments. Export turns each change into one more result, and forgets the aliases."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch.export import ExportedProgram
from torch.export.graph_signature import OutputKind
from torch.fx import Node
from torch.overrides import TorchFunctionMode

from generator.compiler.errors import FOREIGN_TENSOR, unsupported

# Where `torch._foreach_NAME` is not the method NAME of each tensor.
_METHODS = {"maximum": "clamp_min", "minimum": "clamp_max", "maximum_": "clamp_min_", "minimum_": "clamp_max_"}


@dataclass(frozen=True)
class Alias:
    """A result that is an argument, or a view of one."""

    placeholder: str
    view: torch.Tensor  # without data, and with symbolic sizes and strides


def aliases_of(program: ExportedProgram) -> dict[int, Alias]:
    """By position among the results. `program` must not have been decomposed yet."""
    values = {node.name: node.meta.get("val") for node in program.graph.find_nodes(op="placeholder")}
    owners = {id(x.untyped_storage()): name for name, x in values.items() if isinstance(x, torch.Tensor)}
    nodes: Any = program.graph.output_node().args[0]
    results = (node.meta.get("val") if isinstance(node, Node) else None for node in nodes)
    return {
        position: Alias(owners[id(x.untyped_storage())], x)
        for position, x in enumerate(results)
        if isinstance(x, torch.Tensor) and id(x.untyped_storage()) in owners
    }


class Updates:
    """Sorts a decomposed program's outputs into what `forward` returns and the new values of its arguments."""

    def __init__(self, program: ExportedProgram, aliases: dict[int, Alias]) -> None:
        nodes: Any = program.graph.output_node().args[0]
        placeholders = {node.name: node for node in program.graph.find_nodes(op="placeholder")}
        self.returned: list[Any] = []
        self.values: dict[Node, Node] = {}  # by placeholder
        for spec, node in zip(program.graph_signature.output_specs, nodes, strict=True):
            if spec.kind == OutputKind.USER_OUTPUT:
                self.returned.append(node)
            elif spec.kind == OutputKind.USER_INPUT_MUTATION:
                self.values[placeholders[str(spec.target)]] = node
            else:
                raise unsupported(FOREIGN_TENSOR)
        self.aliases = {
            position: _retraced(alias, self.returned[position], argument, self.values[argument])
            for position, alias in aliases.items()
            if (argument := placeholders[alias.placeholder]) in self.values
        }
        self.fresh = [at for at, node in enumerate(self.returned) if node is not None and at not in self.aliases]

    @property
    def outputs(self) -> list[Node]:
        """What the kernels compute: each result that needs memory of its own, then each new value."""
        return [*(self.returned[position] for position in self.fresh), *self.values.values()]

    def results(self, outputs: Sequence[Any], viewed: Callable[[Alias], Any], nothing: Any) -> list[Any]:
        """All that `forward` returns, given something for each of `self.outputs`."""
        found = dict(zip(self.fresh, outputs, strict=False)) | {at: viewed(each) for at, each in self.aliases.items()}
        return [found.get(position, nothing) for position in range(len(self.returned))]


def _retraced(alias: Alias, *nodes: Node) -> Alias:
    """Only after decomposition is a slice at a run-time position known. It is then a view of the new value."""
    view, argument, value = (node.meta["val"] for node in nodes)
    old, new = (repr((x.shape, x.stride(), x.storage_offset())) for x in (argument, value))
    is_alike = old == new and view.untyped_storage() is value.untyped_storage()
    return Alias(alias.placeholder, view) if is_alike else alias


class PlainUpdates(TorchFunctionMode):
    """Respells the updates that export would not show: of `p.data`, by `_foreach_add_`, and of running statistics."""

    def __torch_function__(self, func: Any, types: Any, args: tuple = (), kwargs: Any = None) -> Any:
        if func == torch.Tensor.data.__get__:  # type: ignore[attr-defined]
            return args[0].detach()
        if func in (F.batch_norm, F.instance_norm):
            return _normalised(func, inspect.signature(func).bind(*args, **(kwargs or {})))
        _, is_foreach, name = getattr(func, "__name__", "").partition("_foreach_")
        if not is_foreach or not hasattr(torch.Tensor, method := _METHODS.get(name, name)):
            return func(*args, **(kwargs or {}))
        results = []
        for at in range(next(len(each) for each in args if isinstance(each, list | tuple))):
            first, *rest = (each[at] if isinstance(each, list | tuple) else each for each in args)
            options = {"value": rest.pop()} if name.startswith("addc") and len(rest) == 3 else {}
            operator = getattr(torch.Tensor if isinstance(first, torch.Tensor) else torch, method)
            results.append(operator(first, *rest, **options, **(kwargs or {})))
        return args[0] if name.endswith("_") else results


def _normalised(norm: Callable[..., torch.Tensor], call: inspect.BoundArguments) -> torch.Tensor:
    call.apply_defaults()
    given = call.arguments
    if given["running_mean"] is None or not given.get("training", given.get("use_input_stats")):
        return norm(**given)
    x = given["input"].float()
    variance, mean = torch.var_mean(x, [0] * (norm is F.batch_norm) + list(range(2, x.dim())))
    for running, now in ((given["running_mean"], mean), (given["running_var"], variance)):
        running.copy_(running.float().lerp(now if norm is F.batch_norm else now.mean(0), given["momentum"]))
    return norm(**given | {"running_mean": None, "running_var": None})
