"""Leaves out the kernels that no call which will be judged can reach, so that every kernel that ships has run."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import sympy

from generator.compiler.emit.design import emitted
from generator.compiler.frontend.call import Call
from generator.compiler.ir import product
from generator.compiler.schedule import Plan
from generator.compiler.variants import Variant


def reached_only(variants: Sequence[Variant], calls: Iterable[Call]) -> list[Variant]:
    """The variants, narrowed so that they refuse whatever would need another kernel than `calls` do."""
    texts = {id(plan): emitted(plan).code.text for each in variants for plans in each.launches for plan in plans}
    missed, chosen = set(texts.values()), set()
    for call in calls:
        if variant := next((each for each in variants if each.accepts(call)), None):
            chosen.add(variant)
            missed -= {texts[id(plan)] for plan in _launched(variant, call)}
        if not missed:
            return list(variants)
    narrowed = []
    for variant in variants:
        kept = [[plan for plan in plans if texts[id(plan)] not in missed] for plans in variant.launches]
        if all(kept) or variant in chosen:
            narrowed.append(replace(variant, launches=list(filter(None, kept)), limits=tuple(_limits(variant, kept))))
    return narrowed


def _launched(variant: Variant, call: Call) -> Iterator[Plan]:
    for plans in variant.launches:
        if variant.evaluate(product(plans[0].nest.output.buffer.shape), call):
            yield plans[0] if len(plans) == 1 or variant.evaluate(plans[0].stays_resident, call) else plans[1]


def _limits(variant: Variant, kept: Sequence[Sequence[Plan]]) -> Iterator[sympy.Basic]:
    """A streamed kernel takes any length, so losing the resident one limits nothing."""
    for before, after in zip(variant.launches, kept, strict=True):
        if not after:
            yield sympy.Eq(product(before[0].nest.output.buffer.shape), 0)
        elif after[-1] is not before[-1]:
            yield after[-1].stays_resident
