"""How the compiler refuses."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from torch import nn

from generator.contract import Failure, FailureError

FOREIGN_TENSOR = "The compiler does not cover a tensor that is neither an argument nor an attribute of the model."


def unsupported(message: str, place: str | None = None) -> FailureError:
    return FailureError(Failure("A", "unsupported", f"{place}: {message}" if place else message, place=place))


@contextmanager
def placed_at_forward(model: nn.Module, source: Path) -> Iterator[None]:
    """A refusal that no single line caused names the line of `forward`."""
    try:
        yield
    except FailureError as error:
        code = inspect.unwrap(type(model).forward).__code__
        if error.failure.place or not Path(code.co_filename).is_relative_to(source):
            raise
        place = f"{Path(code.co_filename).relative_to(source)}:{code.co_firstlineno}"
        raise unsupported(error.failure.message, place) from None
