"""Offers each routine the elementwise work on either side of it, which then needs no kernel of its own."""

from collections import Counter
from collections.abc import Sequence, Set
from dataclasses import replace

from generator.compiler.ir import Buffer, Load, Reduce, Stage, walk
from generator.compiler.routines import Routine


def absorbed(steps: Sequence[Stage | Routine], kept: Set[Buffer]) -> list[Stage | Routine]:
    """Each stage of `steps` is a whole kernel's expression. The buffers in `kept` must reach memory."""
    readers = Counter(buffer for step in steps for buffer in set(step.sources))
    writers = Counter(each for step in steps for each in (step.writes if isinstance(step, Routine) else [step.buffer]))
    private = {buffer for buffer, count in readers.items() if count == writers[buffer] == 1} - set(kept)
    done = list(steps)
    for routine in [step for step in steps if isinstance(step, Routine)]:
        maps = [step for step in done if isinstance(step, Stage) and _is_map(step)]
        before = [each for each in maps if each.buffer in private & set(routine.reads) and routine.takes_producer(each)]
        follows = (each for each in maps if private.intersection(routine.writes[:1]) and _follows(each, routine))
        after = next((each for each in follows if writers[each.buffer] == 1 and routine.takes_consumer(each)), None)
        # It takes its consumer's turn, by which everything else that the consumer reads is there.
        done[done.index(after or routine)] = replace(
            routine, producers={each.buffer: each for each in before}, consumer=after
        )
        done = [step for step in done if step is not routine and step not in before]
    return done


def _is_map(stage: Stage) -> bool:
    return not any(isinstance(node, Reduce) for node in walk([stage.body]))


def _follows(stage: Stage, routine: Routine) -> bool:
    result, *others = routine.writes
    if others or result.shape != stage.buffer.shape:
        return False
    loads = {node for node in walk([stage.body]) if isinstance(node, Load) and node.buffer == result}
    return loads == {result.at([axis.symbol for axis in stage.axes])}
