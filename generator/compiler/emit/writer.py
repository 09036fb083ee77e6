"""Builds indented Python source."""

from collections.abc import Iterator
from contextlib import contextmanager


class Writer:
    """Lines are either structure or detail; the outline leaves the detail out."""

    def __init__(self) -> None:
        self._lines: list[tuple[str, str | None]] = []  # each as it is in full, and in the outline
        self._depth = 0
        self._in_detail = False

    def line(self, text: str = "") -> None:
        indented = "    " * self._depth + text if text else ""
        self._lines.append((indented, None if self._in_detail else indented))

    @contextmanager
    def block(self, header: str) -> Iterator[None]:
        self.line(header)
        self._depth += 1
        yield
        self._depth -= 1

    @contextmanager
    def group(self, header: str) -> Iterator[None]:
        """A block of plain lines, whose header is left out unless they are several."""
        start = len(self._lines)
        with self.block(header):
            yield
        if len(body := self._lines[start + 1 :]) < 2:
            del self._lines[start:]
            for text, _ in body:
                self.line(text.lstrip())

    @contextmanager
    def detail(self, header: str, summary: str) -> Iterator[None]:
        """A block whose body the outline replaces with `pass`."""
        self.line(f"# {summary}")
        with self.block(header):
            self._lines[-1] = (self._lines[-1][0], f"{self._lines[-1][0]}\n{'    ' * self._depth}pass")
            self._in_detail = True
            yield
            self._in_detail = False

    @property
    def text(self) -> str:
        return "".join(f"{line}\n" for line, _ in self._lines)

    @property
    def outline(self) -> str:
        return "".join(f"{line}\n" for _, line in self._lines if line is not None)
