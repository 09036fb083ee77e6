"""Opens safetensors files, and says what a file is when it is not one."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open

from generator.tasks.errors import bad_task

SUFFIX = ".safetensors"
MAX_FILE_BYTES = 256 * 2**20
MAX_TENSORS = 20_000
NAMES_SHOWN = 5
SAVE_IT = "Load it where it was made, and write it with safetensors.torch.save_file."
IMPOSTORS = {
    b"version https://git-lfs": "is a Git LFS pointer, not the tensors. Run `git lfs pull`.",
    b"PK\x03\x04": f"is a zip, as torch.save and numpy.savez write, and is never unpickled. {SAVE_IT}",
    b"\x93NUMPY": f"is a NumPy file. {SAVE_IT}",
    **{bytes([0x80, protocol]): f"is a pickle, and is never unpickled. {SAVE_IT}" for protocol in (2, 3, 4, 5)},
}


@dataclass(frozen=True)
class Stored:
    name: str
    tensors: dict[str, torch.Tensor]  # mapped, so that only the values that are used are read
    metadata: dict[str, str]


def is_stored(path: Path) -> bool:
    return path.suffix.lower() == SUFFIX


def open_stored(path: Path) -> Stored:
    if not path.is_file():
        raise bad_task("bad_case", f"{path.name} is not among the task's files.", path.name)
    if path.stat().st_size > MAX_FILE_BYTES:
        raise bad_task("too_large", f"{path.name} is over the limit of {MAX_FILE_BYTES >> 20} MiB.", path.name)
    try:
        with safe_open(path, framework="pt") as file:
            if len(keys := file.keys()) > MAX_TENSORS:
                raise bad_task("too_large", f"{path.name} has over the limit of {MAX_TENSORS:,} tensors.", path.name)
            return Stored(path.name, {key: file.get_tensor(key) for key in keys}, file.metadata() or {})
    except (SafetensorError, RuntimeError) as error:
        raise bad_task("bad_case", f"{path.name} {_what_it_is(path, error)}", path.name) from error


def _what_it_is(path: Path, error: Exception) -> str:
    with path.open("rb") as file:
        start = file.read(64)
    if not start:
        return "is empty."
    if start[4:9] == b"\0\0\0\0{":  # a header's length, and its first character
        return f"is cut short or damaged ({str(error)[:200]}). Copy or save it again."
    found = (text for signature, text in IMPOSTORS.items() if start.startswith(signature))
    return next(found, "is not a safetensors file. Write it with safetensors.torch.save_file.")


def spec(tensor: torch.Tensor) -> str:
    return f"{tensor.dtype}{list(tensor.shape)}".removeprefix("torch.")


def listed(names: Iterable[str]) -> str:
    names = list(names)
    more = f" and {len(names) - NAMES_SHOWN:,} more" if len(names) > NAMES_SHOWN else ""
    return (", ".join(repr(name[:80]) for name in names[:NAMES_SHOWN]) or "none") + more


def suggestion(name: str, known: Iterable[str]) -> str:
    return "".join(f" Did you mean {match!r}?" for match in get_close_matches(name[:200], list(known), n=1))
