"""Generates the tasks that ship again, each from its own model.py: python -m webapp.archive.regenerate archive_tasks"""

import re
import sys
import tempfile
from argparse import ArgumentParser
from hashlib import sha256
from pathlib import Path

import msgspec

from generator import contract, workflow

CATALOG = "catalog.json"
# When the run started and how long its phases took, which would differ every time.
_CLOCK = re.compile(rb"^- (?:\*\*)?Time \(.*\n|^\| Phase \| Outcome \| Seconds \|\n(?:\|.*\n)+\n", re.MULTILINE)


class Shipped(msgspec.Struct, frozen=True):
    name: str
    digest: str  # changes with any of its files
    profile: contract.Profile
    result: contract.Result


def contents_of(folder: Path) -> dict[str, bytes]:
    """Without the bytecode that pip leaves beside each Python file."""
    return {name: (folder / name).read_bytes() for name in workflow.files_under(folder) if "__pycache__" not in name}


def fingerprint(folder: Path) -> str:
    return sha256(msgspec.msgpack.encode(contents_of(folder))).hexdigest()


def regenerate(folder: Path, sandbox: workflow.Sandbox, scratch: Path) -> Shipped:
    run = workflow.RunFolder(scratch / "runs" / folder.name)
    request = workflow.stage_task(folder / "model.py", None, run.root)
    workflow.start(run.root, msgspec.structs.replace(request, name=folder.name, use_knowledge=False))
    result = workflow.run_all(workflow.Context(folder.name, run.root, sandbox, cache=scratch / "cache"))
    profile = workflow.read_state(run.root).profile
    if result.status != "passed" or not profile:
        sys.exit(f"{folder.name} did not pass: {result.failure}")
    _replace(folder, contents_of(run.task))
    return Shipped(folder.name, fingerprint(folder), profile, result)


def _replace(folder: Path, contents: dict[str, bytes]) -> None:
    for old in folder.iterdir():
        if old.is_dir():
            workflow.remove_tree(old)
    for name, content in contents.items():
        # The headers are TileLang's, not ours to ship, and the one attempt only repeats what is delivered.
        if not name.startswith((workflow.KERNEL_HEADERS, "attempts/")):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(_CLOCK.sub(b"", content) if name == "trace.md" else content)


def main() -> None:
    parser = ArgumentParser("python -m webapp.archive.regenerate", description=__doc__)
    parser.add_argument("folder", type=Path, help="holds a folder with a model.py for each task")
    folder, tasks = parser.parse_args().folder, []
    with workflow.LandlockSandbox() as sandbox, tempfile.TemporaryDirectory() as scratch:
        for model in sorted(folder.glob("*/model.py")):
            tasks.append(regenerate(model.parent, sandbox, Path(scratch)))
            print(f"{model.parent.name} passed on the emulator.", flush=True)
    (folder / CATALOG).write_bytes(msgspec.json.format(msgspec.json.encode(tasks)) + b"\n")


if __name__ == "__main__":
    main()
