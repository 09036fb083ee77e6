"""Asks the model for one turn's reply, counts its tokens, and remembers it so that a resumed run does not pay twice."""

import hashlib
from typing import NamedTuple

from msgspec import Struct

from generator.authors.endpoints import Endpoint, Reply
from generator.authors.llm.material import Material
from generator.authors.llm.prompts import Prompt, fitted
from generator.contract import Failure, FailureError, Usage
from generator.sandbox import CancelledError
from generator.workflow.context import Step

CHECKPOINT = "llm"
SHRINK = 0.75  # of a prompt that the endpoint found too long


class Exchange(NamedTuple):
    prompt: Prompt
    reply: Reply


class _Memory(Struct, frozen=True):
    spent: Usage  # by the whole run
    turn: str = ""  # a digest of what `reply` answers
    reply: Reply | None = None


def ask(step: Step, template: str, number: int, material: Material) -> Exchange:
    """Raises FailureError if the endpoint is unavailable, or has no room for the required parts of the prompt."""
    endpoint, memory = _endpoint(step), _recall(step)
    room = endpoint.prompt_tokens
    while True:
        prompt = fitted(template, material, room)
        turn = hashlib.sha256(f"{template} {number} {prompt.transcript()}".encode(errors="replace")).hexdigest()
        if memory.reply and memory.turn == turn:
            step.log("The reply that came before the run was interrupted is used.")
            return Exchange(prompt, memory.reply)
        reply = _call(step, endpoint, prompt, turn)
        if reply.outcome == "cancelled":
            raise CancelledError
        if reply.outcome == "unavailable" and reply.failure:
            raise FailureError(reply.failure)
        if reply.outcome != "too_long":
            return Exchange(prompt, reply)
        room = int(prompt.tokens * SHRINK)  # the fault of our estimate or of the settings, so it costs no budget


def _endpoint(step: Step) -> Endpoint:
    if not step.context.endpoint:
        message = "No language model is configured here. Set OPWRIGHT_LLM_URL and OPWRIGHT_LLM_MODEL for the worker."
        raise FailureError(Failure("B", "endpoint", message))
    return step.context.endpoint


def _recall(step: Step) -> _Memory:
    try:
        memory = step.folder.load(CHECKPOINT, _Memory)
    except FileNotFoundError:
        return _Memory(Usage())
    step.state.usage = memory.spent  # which is saved first
    return memory


def _call(step: Step, endpoint: Endpoint, prompt: Prompt, turn: str) -> Reply:
    step.log(f"Asking {endpoint.name}, with about {prompt.tokens:,} tokens.")
    if prompt.left_out:
        step.log(f"Left out, to fit the model's context: {'; '.join(prompt.left_out)}.")
    spent = step.state.usage
    # A call is paid for even if this process dies before its answer.
    _remember(step, _Memory(spent + Usage(1, prompt.tokens, estimated=True)))
    reply = endpoint.ask(prompt.system, prompt.messages, spent, step.context.cancel, step.log)
    answered = reply.outcome not in ("too_long", "unavailable", "cancelled", "out_of_tokens")
    _remember(step, _Memory(spent + reply.usage, turn, reply if answered else None))
    if reply.problem:
        step.log(reply.problem)
    return reply


def _remember(step: Step, memory: _Memory) -> None:
    step.state.usage = memory.spent
    step.folder.save(CHECKPOINT, memory)
    step.checkpoint()
