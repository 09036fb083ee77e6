"""How the compiler refuses."""

from generator.contract import Failure, FailureError


def unsupported(message: str, place: str | None = None) -> FailureError:
    return FailureError(Failure("A", "unsupported", f"{place}: {message}" if place else message, place=place))
