"""Turns what submitted code raises into failures that name the cause and the line."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from generator.contract import Failure, FailureError, FailureKind

MESSAGE_LENGTH = 600


def bad_task(kind: FailureKind, message: str, place: str | None = None, case: str | None = None) -> FailureError:
    return FailureError(Failure("A", kind, message, case=case, place=place))


def model_error(
    error: BaseException, folder: Path, case: str | None = None, kind: FailureKind = "model_error"
) -> FailureError:
    """Name the exception and the deepest line that it passed through in the files under `folder`."""
    if isinstance(error, FailureError):
        return error
    place = deepest_line(error, folder)
    text = f"{type(error).__name__}: {error}"
    if isinstance(error, SyntaxError):
        text = f"{type(error).__name__}: {error.msg}"
        kind = "syntax" if kind == "model_error" else kind
    elif isinstance(error, MemoryError) or "can't allocate memory" in text:
        kind, text = "memory", "It ran out of the memory that a job may use."
    where = ", ".join(filter(None, [place, case and f"case {case}"]))
    text = text.removesuffix(": ")[:MESSAGE_LENGTH]
    return bad_task(kind, f"{where}: {text}" if where else text, place, case)


def deepest_line(error: BaseException, folder: Path) -> str | None:
    lines = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
    if isinstance(error, SyntaxError) and error.filename:
        lines.append((error.filename, error.lineno or 1))
    folder = folder.absolute()
    ours = [f"{Path(name).relative_to(folder)}:{line}" for name, line in lines if Path(name).is_relative_to(folder)]
    return ours[-1] if ours else None


@contextmanager
def blamed_on(folder: Path, case: str | None = None, kind: FailureKind = "model_error") -> Iterator[None]:
    """Report whatever the block raises as the fault of the code in `folder`."""
    try:
        yield
    except (Exception, SystemExit) as error:
        raise model_error(error, folder, case, kind) from error
