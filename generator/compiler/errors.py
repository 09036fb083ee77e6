"""How the compiler refuses, and how it reports a fault of its own."""

import inspect
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from torch import nn

from generator.contract import Failure, FailureError

FOREIGN_TENSOR = "The compiler does not cover a tensor that is neither an argument nor an attribute of the model."


def unsupported(message: str, place: str | None = None) -> FailureError:
    return FailureError(Failure("A", "unsupported", f"{place}: {message}" if place else message, place=place))


@contextmanager
def our_fault(doing: str, place: str | None = None) -> Iterator[None]:
    """An unexpected error is no verdict on the model. The message says where in the compiler it arose."""
    try:
        yield
    except (FailureError, OSError):
        raise
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        last = [frame for frame in frames if Path(frame.filename).is_relative_to(Path(__file__).parent)][-1]
        reason = f"{type(error).__name__}: {error!s:.200}, in {Path(last.filename).name}:{last.lineno}"
        message = f"The compiler failed while {doing} ({reason}). This is a fault in Opwright."
        raise FailureError(
            Failure("B", "internal", f"{place}: {message}" if place else message, place=place)
        ) from error


@contextmanager
def placed_at_forward(model: nn.Module, source: Path) -> Iterator[None]:
    """A refusal that no single line caused names the line of `forward`."""
    try:
        yield
    except FailureError as error:
        code = inspect.unwrap(type(model).forward).__code__
        if (
            error.failure.place
            or error.failure.kind != "unsupported"
            or not Path(code.co_filename).is_relative_to(source)
        ):
            raise
        place = f"{Path(code.co_filename).relative_to(source)}:{code.co_firstlineno}"
        raise unsupported(error.failure.message, place) from None
