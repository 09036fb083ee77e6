"""The design file: every distinct kernel of an operator, as TileLang."""

import ast
import inspect
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import cast

from generator.compiler.emit import support
from generator.compiler.emit.cube import emit_cube
from generator.compiler.emit.kernel import NAME_MARK, Kernel
from generator.compiler.emit.simt import emit_simt
from generator.compiler.emit.vector import emit_vector
from generator.compiler.names import Names
from generator.compiler.schedule import LANES, Plan
from generator.compiler.variants import Variant
from generator.contract import Dtype, KernelDesign, OnChipBuffer

_SHORT = {"float32": "f32", "float16": "f16", "bfloat16": "bf16"}


@dataclass(frozen=True)
class NamedKernel:
    """`kernel` and `variant` are those of its first use, which is its largest case."""

    name: str
    kernel: Kernel
    variant: Variant

    @property
    def source(self) -> str:
        return self.kernel.code.text.replace(NAME_MARK, self.name)

    @property
    def outline(self) -> str:
        return self.kernel.code.outline.replace(NAME_MARK, self.name)

    @property
    def design(self) -> KernelDesign:
        plan = self.kernel.plan
        buffers = [
            OnChipBuffer(name, each.memory, cast(Dtype, each.dtype), each.elements, each.versions, each.bytes)
            for name, each in self.kernel.buffers.items()
        ]
        return KernelDesign(self.name, cast(Dtype, plan.nest.output.buffer.dtype), plan.schedule, buffers)


def emitted(plan: Plan) -> Kernel:
    kernel = Kernel(plan)
    {"cube": emit_cube, "simt": emit_simt}.get(plan.layout.form, emit_vector)(kernel)
    return kernel


class Library:
    """Emits each plan once. Plans that come out as the same text share a kernel."""

    def __init__(self, operator: str) -> None:
        self._operator = operator
        self._by_text: dict[str, NamedKernel] = {}
        self._names = Names()
        self._uses: dict[Variant, list[str]] = defaultdict(list)

    @property
    def kernels(self) -> list[NamedKernel]:
        return list(self._by_text.values())

    def used_by(self, variant: Variant) -> list[str]:
        return self._uses[variant]

    def add(self, plan: Plan, variant: Variant) -> tuple[str, list[str]]:
        """The kernel's name, and the arguments with which this plan calls it."""
        kernel = emitted(plan)
        if kernel.code.text not in self._by_text:
            self._by_text[kernel.code.text] = NamedKernel(self._names.fresh(self._name(plan, variant)), kernel, variant)
        name = self._by_text[kernel.code.text].name
        self._uses[variant].append(name)
        return name, kernel.host_arguments()

    def _name(self, plan: Plan, variant: Variant) -> str:
        """After the operator or, where that takes several kernels, after this one's first reduction or last step."""
        nest, form = plan.nest, plan.layout.form
        step = (nest.reductions[0].origin if nest.reductions else nest.origin).operator
        stem = self._operator if len(variant.launches) == 1 else step
        dtype = _SHORT.get(nest.output.buffer.dtype, nest.output.buffer.dtype)
        return "_".join([stem[:18], dtype, *[form] * (form != "elementwise"), *["streamed"] * plan.schedule.streamed])


def body_of(module: ModuleType) -> str:
    """A support module's source, without its docstring, to be copied into a delivered file."""
    source = inspect.getsource(module)
    return "\n".join(source.splitlines()[ast.parse(source).body[0].end_lineno :]).strip()


def design_file(docstring: str, kernels: Sequence[str]) -> str:
    helpers = f"import functools\n{body_of(support)}"
    return "\n\n".join(
        [f'"""{docstring}"""\n\n{helpers}\n', f"LANES = {LANES}  # float32 values in a register\n", *kernels]
    )
