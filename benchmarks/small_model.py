"""Runs the llm author against a local server, given its address, a protocol and the tokens of a reply.

    python -m benchmarks.small_model http://127.0.0.1:8080 openai 384

A small model never gets past the design gate, so a second run is handed a design and asks the model only for code.
"""

import sys
import tempfile
import time
from pathlib import Path

from generator import workflow
from generator.authors.endpoints import Endpoint, Reply, Settings
from generator.contract import Request
from tests.llm.work import DESIGN

PROMPT_TOKENS = 5248  # few, since one CPU thread reads slowly
MODEL = """\
import torch

class Model(torch.nn.Module):
    def forward(self, x):
        return x * 3

def get_inputs():
    return [torch.randn(1000)]
"""


class WithDesign(Endpoint):
    def ask(self, system, messages, *rest):
        if messages[-1].text.startswith("# Now: the design"):
            return Reply("complete", DESIGN)
        return super().ask(system, messages, *rest)


def run(endpoint, sandbox):
    with tempfile.TemporaryDirectory() as temporary:
        folder, started = Path(temporary), time.monotonic()
        (folder / "input").mkdir()
        (folder / "input/model.py").write_text(MODEL)
        workflow.start(folder, Request("triple", "model.py", author="llm"))
        result = workflow.run_all(workflow.Context("local", folder, sandbox, endpoint=endpoint))
        state = workflow.read_state(folder)
        if result.status == "errored":
            print(f"  {result.failure.message}")
        for name, tries in (("design", state.designs), ("attempt", state.attempts)):
            for number, each in enumerate(tries, 1):
                failure = each.failure
                print(f"  {name} {number}:", f"{failure.kind}: {failure.message:.120}" if failure else "passed")
        print(
            f"  {result.status}, stop: {result.stop}, {result.tokens}, {time.monotonic() - started:.0f} s", flush=True
        )


if __name__ == "__main__":
    url, provider, tokens = sys.argv[1:]
    base = f"{url}/v1" if provider == "openai" else url
    settings = Settings(provider, base, "local", reply_tokens=int(tokens), context_tokens=PROMPT_TOKENS + int(tokens))
    with workflow.LandlockSandbox() as sandbox:
        for label, kind in (("From nothing", Endpoint), ("With a design", WithDesign)):
            print(label)
            run(kind(settings), sandbox)
