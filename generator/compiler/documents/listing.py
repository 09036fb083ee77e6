"""The IR as text, before and after fusion."""

from collections.abc import Callable, Iterator, Sequence

from generator.compiler.emit.host import covers
from generator.compiler.emit.kernel import Kernel
from generator.compiler.emit.source import Source
from generator.compiler.ir import Buffer, Const, Expr, Load, Op, Position, Reduce, Scalar, Stage, Window, walk
from generator.compiler.names import python
from generator.compiler.nest import View
from generator.compiler.routines import Routine
from generator.compiler.schedule import Plan
from generator.compiler.variants import Variant


def listing(variants: Sequence[Variant]) -> str:
    lines: list[str] = []
    for number, variant in enumerate(variants, 1):
        lines += [f"variant {number}: {covers(variant)}", "", "  before fusion"]
        lines += [f"    {line}" for stage in variant.program.stages for line in _stage(stage)]
        lines += ["", "  after fusion"]
        lines += [f"    {line}" for choices in variant.launches for line in _launch(choices[0])]
        lines += ["", ""]
    return "\n".join(lines[:-1])


def _declared(buffer: Buffer) -> str:
    return f"{buffer.name}: {buffer.dtype}[{', '.join(map(python, buffer.shape))}]"


def _launch(kernel: Source) -> Iterator[str]:
    if isinstance(kernel, Kernel):
        yield from _nest(kernel.plan)
    else:
        yield f"{kernel.schedule.form} kernel {kernel.stem}, on {', '.join(each.name for each in kernel.touched)}"


def _stage(stage: Stage | Routine) -> Iterator[str]:
    if isinstance(stage, Routine):
        yield ", ".join(map(_declared, stage.writes)) + (f"    # {stage.origin.place}" if stage.origin.place else "")
        yield f"  = {type(stage).__name__}({', '.join(buffer.name for buffer in stage.reads)})"
        return
    yield _declared(stage.buffer) + (f"    # {stage.origin.place}" if stage.origin.place else "")
    target = f"{stage.buffer.name}[{', '.join(python(axis.symbol) for axis in stage.axes)}]"
    yield from _statements(
        target,
        stage.body,
        lambda load: f"{load.buffer.name}[{', '.join(map(python, load.index))}]",
        lambda reduction: ", ".join(f"{python(axis.symbol)} < {python(axis.extent)}" for axis in reduction.axes),
    )


def _nest(plan: Plan) -> Iterator[str]:
    nest = plan.nest

    def element(view: View) -> str:
        steps = [
            f"l{loop.number}" if stride == 1 else f"l{loop.number}*({python(stride)})" for loop, stride in view.steps
        ]
        return f"{view.buffer.name}[{' + '.join(steps + [python(view.offset)] * (view.offset != 0 or not steps))}]"

    yield f"{plan.layout.form} kernel, for " + ", ".join(
        f"l{loop.number} < {python(loop.extent)}" for loop in nest.loops
    )
    over = ", ".join(f"l{loop.number}" for loop in nest.reduced)
    for view, value in nest.stores.items():
        yield from _statements(element(view), value, lambda load: element(nest.views[load]), lambda _: over)


def _statements(target: str, body: Expr, load: Callable[[Load], str], over: Callable[[Reduce], str]) -> Iterator[str]:
    """One line for each operation, with loads and numbers written in place."""
    names: dict[Expr, str] = {}
    count = 0
    for node in walk([body]):
        args = ", ".join(names[operand] for operand in node.operands)
        if isinstance(node, Const | Scalar | Position):
            text = f"{node.value:.9g}" if isinstance(node, Const) else python(node.value)
        elif isinstance(node, Load):
            text = load(node) + (f" at {args} along dims {list(node.lookup_dims)}" if args else "")
        elif isinstance(node, Window):
            text = f"window {node.name}({args}) over {', '.join(map(python, node.counters))}"
        else:
            assert isinstance(node, Op | Reduce)
            text = f"{node.name}({args})" if isinstance(node, Op) else f"reduce {node.name}({args}) over {over(node)}"
        if node is body:
            yield f"  {target} = {text}"
        elif node.operands:
            count += 1
            yield f"  %{count} = {text}"
        names[node] = f"%{count}" if node.operands else text
