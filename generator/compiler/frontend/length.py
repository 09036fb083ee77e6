"""Refuses a forward whose loops unroll to more steps than the compiler could trace in its time."""

from collections import Counter
from typing import Any

from torch.utils._python_dispatch import TorchDispatchMode

from generator.compiler.errors import unsupported

MAX_STEPS = 1000


class StepCounter(TorchDispatchMode):
    """Counts the operators that compute something, and stops the model once they are too many."""

    def __init__(self) -> None:
        super().__init__()
        self._steps: Counter[str] = Counter()

    def __torch_dispatch__(self, func: Any, types: Any, args: tuple = (), kwargs: Any = None) -> Any:
        self._steps[func.overloadpacket.__name__] += not func.is_view
        self.check()
        return func(*args, **(kwargs or {}))

    def check(self) -> None:
        if self._steps.total() > MAX_STEPS:
            ((name, count),) = self._steps.most_common(1)
            raise unsupported(
                f"The compiler does not cover a forward of more than {MAX_STEPS:,} operators, loops unrolled. "
                f"Of this one's first {MAX_STEPS:,}, {count} are aten.{name}."
            )
