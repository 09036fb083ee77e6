"""Lowers and builds each kernel once. The cache is keyed by content and toolchain, and no job can write to it."""

import hashlib
from collections.abc import Callable
from pathlib import Path

import msgspec
from filelock import FileLock

from generator.emulator.build import runtime_key
from generator.emulator.kernel import Kernel
from generator.judge.data import Building, Built
from generator.judge.runner import Runner
from generator.sandbox import read_bytes, remove_tree

BUILD_SECONDS = 180.0
FILE_BYTES = 64 * 2**20


class Builds:
    def __init__(self, runner: Runner, cache: Path) -> None:
        self.runner = runner
        self.cache = cache.absolute() / runtime_key()
        self.cache.mkdir(parents=True, exist_ok=True)
        self.lowered: set[Kernel] = set()

    def runtime(self) -> Path:
        return self._cached("runtime.o", lambda folder: self._left_by("build_runtime", None, folder))

    def kernel(self, program: bytes) -> Built:
        """`program` is a TileLang function as the record job saved it."""
        lowered = self._cached(f"{_digest(program)}.json", lambda folder: self._lower(program, folder))
        encoded = lowered.read_bytes()
        kernel = msgspec.json.decode(encoded, type=Kernel)
        self.lowered.add(kernel)
        return Built(kernel, self._cached(f"{_digest(encoded)}.so", lambda folder: self._build(kernel, folder)))

    def _lower(self, program: bytes, folder: Path) -> bytes:
        (path := folder / "program.json").write_bytes(program)
        return msgspec.json.encode(self.runner.run("lower", path, Kernel, folder, seconds=BUILD_SECONDS))

    def _build(self, kernel: Kernel, folder: Path) -> bytes:
        runtime = self.runtime()
        return self._left_by("build", Building(kernel, runtime), folder, runtime)

    def _left_by(self, job: str, argument: object, folder: Path, *readable: Path) -> bytes:
        name = self.runner.run(job, argument, str, folder, readable, seconds=BUILD_SECONDS)
        return read_bytes(folder, name, FILE_BYTES)

    def _cached(self, name: str, make: Callable[[Path], bytes]) -> Path:
        path = self.cache / name
        with FileLock(path.with_suffix(".lock")):
            if not path.exists():
                folder = self.runner.folder()
                try:
                    path.with_suffix(".part").write_bytes(make(folder))
                finally:
                    remove_tree(folder)
                path.with_suffix(".part").replace(path)
            path.touch()  # A prune removes only the builds that no run has taken for long.
        return path


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
