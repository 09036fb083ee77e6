"""Wraps TileLang's Ascend examples as candidates, and has the judge give each a verdict.

    python benchmarks/example_candidates.py TILELANG_CHECKOUT [WORD ...]

The examples are imported from a temporary copy. Only the tasks and the wrappers, in example_tasks.py, are ours.
"""

import argparse
import shutil
import tempfile
import textwrap
import time
from pathlib import Path

from example_tasks import EXAMPLES, Example

from generator.contract import CaseVerdict, FailureError, Request
from generator.judge import Judge, inspect
from generator.sandbox import LandlockSandbox, Sandbox

MODEL = """import torch

class Model(torch.nn.Module):
    def forward(self, {parameters}):
{body}

def get_inputs():
    return [{inputs}]
"""
CANDIDATE = """import functools, pathlib, sys
import tilelang, torch

sys.path.append(str(pathlib.Path(__file__).parent / "examples/ascend/flash_attention"))  # they import `core`
from examples.ascend.{imports}
FAST = {{"tl.enable_fast_math": True}}

@functools.cache
def kernel(*sizes):
    return {kernel}

class ModelNew(torch.nn.Module):
    def forward(self, {parameters}):
        if not ({covers}):
            raise NotImplementedError("The example does not cover these sizes.")
{body}
"""


def write(example: Example, checkout: Path, folder: Path) -> None:
    shutil.copytree(checkout / "examples" / "ascend", folder / "candidate" / "examples" / "ascend")
    (folder / "task").mkdir()
    files = {"task/model.py": (MODEL, example.model), "candidate/model_new_tilelang.py": (CANDIDATE, example.call)}
    for name, (template, body) in files.items():
        (folder / name).write_text(template.format(**example._asdict(), body=textwrap.indent(body, " " * 8)))


def judged(sandbox: Sandbox, folder: Path, cache: Path) -> list[CaseVerdict]:
    request = Request("example", "model.py")
    cases = inspect(sandbox, folder / "task", request, folder / "scratch").cases
    judge = Judge(sandbox, folder / "task", request, folder / "candidate", folder / "scratch", cache)
    verdicts = judge.judge(cases)
    return verdicts if verdicts[0].failure else verdicts + judge.judge_unseen(cases)


def outcome(sandbox: Sandbox, folder: Path, cache: Path) -> str:
    try:
        verdicts = judged(sandbox, folder, cache)
    except FailureError as error:
        return f"{error.failure.kind}: {error}"
    if failed := next((each for each in verdicts if each.status == "failed" and each.failure), None):
        assert failed.failure
        return f"{failed.failure.kind} at {failed.inputs}: {failed.failure.message}"
    return f"passed (emulated), and at {sum(each.status == 'passed' for each in verdicts) - 1} unseen sizes"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("words", nargs="*", help="only the examples with one of these in their name")
    options, passed = parser.parse_args(), 0
    examples = [each for each in EXAMPLES if any(word in each.name for word in options.words or [""])]
    with tempfile.TemporaryDirectory() as root, LandlockSandbox() as sandbox:
        for number, example in enumerate(examples):
            folder, start = Path(root, str(number)), time.perf_counter()
            write(example, options.checkout, folder)
            text = outcome(sandbox, folder, Path(root, "cache"))
            passed += text.startswith("passed")
            print(f"{example.name:36} {time.perf_counter() - start:5.1f} s  {text}", flush=True)
    print(f"{passed} of {len(examples)} passed")


if __name__ == "__main__":
    main()
