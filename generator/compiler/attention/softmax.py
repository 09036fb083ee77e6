"""Recognises a softmax in the IR, however it was spelled, with or without a guard for wholly masked rows."""

import math
from dataclasses import dataclass

from generator.compiler.attention.folding import folded
from generator.compiler.attention.inlining import Inliner
from generator.compiler.indices import same
from generator.compiler.ir import COMPARISONS, Axis, Const, Expr, Load, Op, lift, walk

_BOUNDS = (-math.inf, 0.0, math.inf)
_SIGN_TESTS = {*COMPARISONS, "and", "or", "not", "abs", "neg"}


@dataclass(frozen=True)
class Softmax:
    score: Expr
    empty_rows_are_zero: bool


def softmax_of(weight: Expr, keys: Axis, inliner: Inliner) -> Softmax | None:
    """`weight` must be `exp(score - max(score)) / sum(that)` along `keys`."""
    weight = unrounded(inliner.whole(weight))
    match weight:
        case Op("select", (guard, Const(0), kept)):
            score = _score(unrounded(kept), keys, inliner)
        case Op("select", (test, kept, Const(0))):
            guard, score = Op("not", (test,), "bool"), _score(unrounded(kept), keys, inliner)
        case _:
            score = _score(weight, keys, inliner)
            return Softmax(score, False) if score else None
    return Softmax(score, True) if score and _finds_empty_rows(guard, score, keys, inliner) else None


def unrounded(node: Expr) -> Expr:
    return unrounded(node.args[0]) if isinstance(node, Op) and node.name.startswith("round_to_") else node


def _score(weight: Expr, keys: Axis, inliner: Inliner) -> Expr | None:
    match weight:
        case Op("div", (power, total)) | Op("mul", (power, Op("div", (Const(1), total)))):
            if _term(total, "add", keys, inliner) is not power:
                return None
            match power:
                case Op("exp", (Op("sub", (score, peak)),)) if _term(peak, "max", keys, inliner) is score:
                    return score
    return None


def _term(node: Expr, name: str, keys: Axis, inliner: Inliner) -> Expr | None:
    """What `node` reduces along `keys`."""
    axis = inliner.reduction(node, name)
    if not isinstance(node, Load) or not axis or not same(axis.extent, keys.extent):
        return None
    return None if any(at.has(keys.symbol) for at in node.index) else inliner.whole(inliner.step(node, keys))


def _finds_empty_rows(guard: Expr, score: Expr, keys: Axis, inliner: Inliner) -> bool:
    """Whether `guard` says that the peak is minus infinity. It may compare with `_BOUNDS` only, so samples decide."""
    nodes = walk([guard])
    peaks = [node for node in nodes if _term(node, "max", keys, inliner) is score]
    if not all(node in peaks or _tests_sign(node) for node in nodes):
        return False
    answers = {
        peak: folded(guard, dict.fromkeys(peaks, lift(peak, "float32"))) for peak in (*_BOUNDS, -1.0, 1.0, math.nan)
    }
    return all(answer is lift(peak == -math.inf, "bool") for peak, answer in answers.items())


def _tests_sign(node: Expr) -> bool:
    if isinstance(node, Op):
        return node.name in _SIGN_TESTS or isinstance(unrounded(node), Const)
    return isinstance(node, Const) and node.value in _BOUNDS
