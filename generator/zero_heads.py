"""Keeps a search over sizes alive where PyTorch would divide by zero in C++, which kills the process."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch.overrides import TorchFunctionMode


class RejectZeroHeads(TorchFunctionMode):
    """Grouped-query attention takes the number of query heads modulo the number of key heads, unchecked."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if func is torch.nn.functional.scaled_dot_product_attention and kwargs.get("enable_gqa"):
            shared = [*args[1:3], *(kwargs[name] for name in ("key", "value") if name in kwargs)]
            if any(each.shape[-3] == 0 for each in shared):
                raise ValueError("Grouped-query attention needs at least one head of keys and of values.")
        return func(*args, **kwargs)
