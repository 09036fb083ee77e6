"""Judges a trace from sync_tracer.cpp by the transitive closure of a graph, sharing no code with the race detector."""

import bisect
import contextlib
import graphlib
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import NamedTuple

S, V, M, ALL = 0, 1, 2, 7
CUBE, VECTORS = 0, (1, 2)
Core = tuple[int, int]  # block and unit
Channel = tuple[Core, Core, str, int, tuple[int, ...]]  # sender, receiver, scope, id, and an event's two pipes


class Step(NamedTuple):
    name: str  # "operation", or the call's
    pipe: int
    site: int = 0
    id: int = 0  # an operation's number, or the flag's
    other: int = 0  # an event's other pipe, or a lock's mode


class Trace:
    def __init__(self, lines: Iterable[str]) -> None:
        self.steps: dict[Core, list[Step]] = defaultdict(list)
        self.lanes: list[tuple[Core, int]] = []  # of each operation
        touched: dict[tuple[str, str], set[tuple[int, int, str, int]]] = defaultdict(set)
        for block, unit, what, *rest in map(str.split, lines):
            core = int(block), int(unit)
            if what == "operation":
                self.steps[core].append(Step(what, int(rest[0]), id=len(self.lanes)))
                self.lanes.append((core, int(rest[0])))
            elif what == "call":
                self.steps[core].append(Step(rest[0], int(rest[2]), int(rest[1]), int(rest[3]), int(rest[4])))
            else:
                memory, owner, begin, end, written, manner = rest
                use = _use(memory, written == "1", int(manner))
                touched[memory, owner].add((int(begin), int(end), use, self.steps[core][-1].id))
        self.conflicts = self._conflicts(touched.values())

    def _conflicts(self, memories: Iterable[set[tuple[int, int, str, int]]]) -> list[int]:
        """For each operation, a bit for each that it must be ordered with."""
        conflicts = [0] * len(self.lanes)
        for ranges in memories:
            for users in _users_of_each_piece(ranges):
                masks = {use: sum(1 << number for number in numbers) for use, numbers in users.items()}
                for use, other in ((use, other) for use in users for other in users if use != other or use == "write"):
                    for number in users[use]:
                        conflicts[number] |= masks[other]
        in_order: dict[tuple[Core, int], int] = defaultdict(int)
        for number, lane in enumerate(self.lanes):
            in_order[lane] |= (lane[1] in (S, V, M)) << number
        return [mask & ~in_order[self.lanes[number]] & ~(1 << number) for number, mask in enumerate(conflicts)]

    def channels(self, core: Core, step: Step) -> list[Channel]:
        """Where a signal goes, or what a wait takes one signal from."""
        scope, _, action = step.name.partition("_")
        block, unit = core
        if scope == "event":
            pipes = (step.pipe, step.other) if action == "arrive" else (step.other, step.pipe)
            return [(core, core, scope, step.id, pipes)]
        if scope == "inter":
            peers = [peer for peer in self.steps if (peer[1] == CUBE) == (unit == CUBE)]
        elif scope == "subblock" or (scope == "block" and unit == CUBE):
            peers = [(block, vector) for vector in VECTORS]
        else:
            peers = [(block, VECTORS[step.id // 16] if unit == CUBE else CUBE)]
        ends = [(core, peer) if action == "arrive" else (peer, core) for peer in peers]
        return [(sender, receiver, scope, step.id % 16, ()) for sender, receiver in ends]

    def verdict(self, removed: Callable[[Step], bool]) -> str:
        """What a run without some calls must report: race, deadlock, flag_left, or harmless for nothing."""
        graph = _Graph(self, removed)
        over = graph.closure()
        started = {number: over[node] for number, node in graph.starts.items() if node in over}
        ran = sum(1 << number for number in started)
        for number, before in started.items():
            if any(not started[other] >> number & 1 for other in _bits(self.conflicts[number] & ran & ~before)):
                return "race"
        return "deadlock" if len(over) < len(graph.follows) else "flag_left" if graph.flag_left else "harmless"


def _use(memory: str, written: bool, manner: int) -> str:
    """Two accesses of one use need no order, unless it is "write". Manners are numbered as in core/order.h."""
    shared = {("GM", 1): "atomic", ("L1", 3): "zero", ("L0C", 4): "unit flag", ("L0C", 5): "unit flag"}
    return shared.get((memory, manner), "write" if written else "read")


def _users_of_each_piece(ranges: Collection[tuple[int, int, str, int]]) -> Iterator[dict[str, set[int]]]:
    cuts = sorted({cut for begin, end, _, _ in ranges for cut in (begin, end)})
    pieces: dict[int, set[tuple[str, int]]] = defaultdict(set)
    for begin, end, use, number in ranges:
        for piece in range(bisect.bisect_left(cuts, begin), bisect.bisect_left(cuts, end)):
            pieces[piece].add((use, number))
    for distinct in set(map(frozenset, pieces.values())):
        users = defaultdict(set)
        for use, number in distinct:
            users[use].add(number)
        yield users


def _bits(mask: int) -> Iterator[int]:
    while mask:
        yield (mask & -mask).bit_length() - 1
        mask &= mask - 1


class _Graph:
    """Nodes are moments: an operation starts or ends, a pipe has drained, a wait is passed."""

    def __init__(self, trace: Trace, removed: Callable[[Step], bool]) -> None:
        self.follows: dict[int, list[int]] = {}
        self.starts: dict[int, int] = {}
        self.ends: dict[int, int] = {}  # from a node to the operation that it ends
        self.signals: dict[Channel, list[int]] = defaultdict(list)
        self.waits: dict[Channel, list[int]] = defaultdict(list)
        self.flag_left = False
        for core, steps in trace.steps.items():
            self.queue: dict[int, list[int]] = defaultdict(list)  # the latest moment that holds each pipe up
            self.running: dict[int, list[int]] = defaultdict(list)  # the ends that draining it would wait for
            self.unlocks: dict[int, list[tuple[int, int]]] = defaultdict(list)
            for step in steps:
                if not removed(step):
                    self._add(step, trace.channels(core, step) if "_" in step.name else [])
        for channel in {*self.signals, *self.waits}:
            signals, waits = self.signals[channel], self.waits[channel]
            self.flag_left |= len(signals) > len(waits)
            for turn, wait in enumerate(waits):
                self.follows[wait].append(signals[turn] if turn < len(signals) else wait)

    def _node(self, *earlier: int) -> int:
        self.follows[node := len(self.follows)] = list(earlier)
        return node

    def _enqueue(self, pipe: int, *earlier: int) -> int:
        self.queue[pipe] = [node := self._node(*self.queue[pipe], *self.queue[S], *earlier)]
        return node

    def _drained(self, pipe: int) -> int:
        self.running[pipe] = [node := self._node(*self.running[pipe], *self.queue[pipe], *self.queue[S])]
        return node

    def _add(self, step: Step, channels: list[Channel]) -> None:
        if step.name == "operation":
            self.starts[step.id] = self._enqueue(step.pipe)
            self.ends[end := self._node(self.starts[step.id])] = step.id
            self.running[step.pipe].append(end)
        elif step.name == "pipe":
            pipes = range(ALL) if step.pipe == ALL else [step.pipe]
            self._enqueue(S if step.pipe == ALL else step.pipe, *map(self._drained, pipes))
        elif step.name == "unlock":
            self.unlocks[step.id].append((step.pipe, self._drained(step.pipe)))
        elif step.name == "lock" and not step.other:
            earlier = self.unlocks[step.id].copy()
            while earlier and earlier[-1][0] == step.pipe:
                earlier.pop()
            self._enqueue(step.pipe, *dict(earlier).values())
        for channel in channels:
            if step.name.endswith("wait"):
                self.waits[channel].append(self._enqueue(step.pipe))
            else:
                self.flag_left |= channel[2] == "event" and len(self.signals[channel]) > len(self.waits[channel])
                self.signals[channel].append(self._drained(step.pipe))

    def closure(self) -> dict[int, int]:
        """For each moment that comes at all, a bit for each operation that is over by then."""
        over: dict[int, int] = {}
        sorter = graphlib.TopologicalSorter(self.follows)
        with contextlib.suppress(graphlib.CycleError):
            sorter.prepare()
        while ready := sorter.get_ready():
            for node in ready:
                over[node] = 1 << self.ends[node] if node in self.ends else 0
                for earlier in self.follows[node]:
                    over[node] |= over[earlier]
            sorter.done(*ready)
        return over
