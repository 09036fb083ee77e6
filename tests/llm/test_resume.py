"""A run whose process is killed goes on with its attempts, budgets and tokens as they were."""

import signal
import subprocess
import sys

from generator import workflow
from generator.contract import Budgets
from tests.llm.scripted import KEY, Hang, Scripted
from tests.llm.work import DEGRADED, DESIGN, MODEL, RIGHT, WRONG_NUMBERS
from tests.web.first_start import after_first_start
from tests.web.server import ROOT, Opwright, Server

# Killed when the third reply has come, before the loop has seen it. Nonsense needs no job.
KILLED = """
import os, pathlib, signal, sys
from generator import workflow
from generator.authors.endpoints import Endpoint

def checkpoint():
    usage = workflow.read_state(folder).usage
    if usage.calls == 3 and not usage.estimated:
        os.kill(os.getpid(), signal.SIGKILL)

folder, sandbox = pathlib.Path(sys.argv[1]), type("NoJobs", (), {"parallelism": 1})()
workflow.run_all(workflow.Context("1", folder, sandbox, endpoint=Endpoint.configured(), checkpoint=checkpoint))
"""


def test_a_reply_that_came_just_before_the_kill_is_not_paid_for_again(run, folder):
    with Scripted(DESIGN, "Nonsense.", "More nonsense.", "And more.") as server:
        killed = subprocess.run([sys.executable, "-c", KILLED, folder], env=server.environment("openai"), cwd=ROOT)
        assert (killed.returncode, len(server.requests)) == (-signal.SIGKILL, 3)
        assert workflow.result(folder).attempts == 1
        result = run(server, "openai")

    assert (len(server.requests), result.tokens.calls, result.tokens.tokens) == (4, 4, 480)
    assert (result.attempts, result.stop, result.budgets) == (3, "repeated", Budgets(code=3))


def test_a_worker_killed_in_mid_call_goes_on_to_a_pass_and_a_card(tmp_path, tmp_path_factory):
    with Scripted(DESIGN, DEGRADED, WRONG_NUMBERS, Hang(), RIGHT) as endpoint:
        opwright = Opwright(tmp_path, **endpoint.environment("anthropic"))
        with Server(opwright, **after_first_start(opwright, tmp_path_factory)) as server:
            run_id = server.launch(MODEL, author="llm")
            assert endpoint.hanging.wait(180)
            before = server.get(f"runs/{run_id}/")
            [worker] = server.children("worker")
            worker.kill()
            after = server.finished(run_id)
            cards = [server.get(f"knowledge/cards/{card}/") for card in after["cards"]["written"]]

    assert (before["status"], before["attempts"], before["budgets"]["code"]) == ("running", 2, 4)
    assert (after["status"], after["attempts"], after["best_attempt"]) == ("passed", 3, 3)
    assert after["budgets"] == before["budgets"] | {"quick": 6}
    assert endpoint.requests[4].prompt == endpoint.requests[3].prompt
    assert (after["tokens"]["calls"], after["tokens"]["estimated"]) == (5, True)  # the lost call counts
    assert any("+            build()(x, out, 3.0)" in card["text"] and card["status"] == "draft" for card in cards)
    assert not [path for path in opwright.home.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()]
