"""The file in which upstream_tests.py keeps each test's result: a line of JSON each, of which the last one holds."""

from pathlib import Path

import msgspec


class Result(msgspec.Struct):
    name: str
    outcome: str  # passed, skipped, not modelled or failed
    reason: str = ""
    on_device: bool = True
    launches: int = 0
    seconds: float = 0


def load(file: Path) -> dict[str, Result]:
    lines = file.read_bytes() if file.exists() else b""
    return {result.name: result for result in msgspec.json.Decoder(Result).decode_lines(lines)}


def save(file: Path, *results: Result) -> None:
    with file.open("ab") as stream:
        stream.write(msgspec.json.Encoder().encode_lines(results))
