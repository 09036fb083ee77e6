"""Registers the operator with PyTorch, with a fake implementation and a gradient that raises when it is computed."""

import functools
from collections.abc import Callable
from typing import Any

import torch

from .packing import unpack

NO_GRADIENT = "This operator has no gradient: it was generated for inference."


def register(host: Any) -> None:
    name, schema = f"opwright::{host.NAME}", torch._C.parse_schema(host.NAME + host.SCHEMA)
    changed = [each.name for each in schema.arguments if each.alias_info]
    variants = {key: [_flat(host, each) for each in group] for key, group in host.VARIANTS.items()}

    def run(*arguments: Any) -> Any:
        given = _tensors(host, arguments)
        results = host.dispatch(variants, *_unpacked(host, arguments))
        return _returned(host, _unshared([each for each in results if not any(each is x for x in given)], given))

    def fake(*arguments: Any) -> Any:
        return _returned(host, host.dispatch(host.FAKES, *_unpacked(host, arguments)))

    operator = torch.library.custom_op(name, run, mutates_args=changed, schema=host.SCHEMA)
    operator.register_fake(fake)
    if not changed:
        operator.register_autograd(_backward(name, host), setup_context=functools.partial(_note_inputs, host))


def _flat(host: Any, variant: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(variant)
    def flat(*arguments: Any) -> Any:
        if (result := variant(*arguments)) is NotImplemented:
            return result
        return [*_tensors(host, result), *(torch.empty(0) for _ in range(host.PADDING.get(variant.__name__, 0)))]

    return flat


def _tensors(host: Any, value: Any) -> list[torch.Tensor]:
    found: list[torch.Tensor] = []
    host.each_tensor(value, found.append)
    return found


def _unpacked(host: Any, arguments: tuple[Any, ...]) -> list[Any]:
    if not host.PACKED:
        return list(arguments)
    values = list(arguments[:-3])
    for position, value in zip(host.PACKED, unpack(*arguments[-3:]), strict=True):
        values.insert(position, value)
    return values


def _unshared(results: list[torch.Tensor], given: list[torch.Tensor]) -> list[torch.Tensor]:
    """PyTorch forbids an operator's results to share memory, as when a model returns one tensor twice."""
    unshared: list[torch.Tensor] = []
    for result in results:
        is_shared = any(result.untyped_storage() is other.untyped_storage() for other in given + unshared)
        unshared.append(result.clone(memory_format=torch.contiguous_format) if is_shared else result)
    return unshared


def _returned(host: Any, results: list[torch.Tensor]) -> Any:
    if host.SCHEMA.endswith("[]"):
        return results
    return results[0] if len(results) == 1 else tuple(results) or None


def _note_inputs(host: Any, ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
    """Keeps only their shapes, dtypes and devices."""

    def blank(tensor: torch.Tensor) -> torch.Tensor:
        return tensor.new_empty(()).expand(tensor.shape)

    ctx.blanks = [host.each_tensor(value, blank) if _tensors(host, value) else _no_gradient(value) for value in inputs]


def _no_gradient(value: Any) -> Any:
    return [] if isinstance(value, list) and not value else None  # PyTorch takes an empty list for one of tensors.


def _backward(name: str, host: Any) -> Callable[..., Any]:
    """torch.compile traces a backward with the forward, so the refusal is an operator, which raises only if it runs."""

    @torch.library.custom_op(f"{name}_backward", mutates_args=())
    def refuse(gradients: list[torch.Tensor], like: torch.Tensor) -> torch.Tensor:
        raise NotImplementedError(NO_GRADIENT)

    refuse.register_fake(lambda gradients, like: like.new_empty(like.shape))

    def backward(ctx: Any, *gradients: Any) -> Any:
        given = _tensors(host, gradients)
        return tuple(host.each_tensor(ctx.blanks, lambda x: refuse(given, x) if x.is_floating_point() else None))

    return backward
