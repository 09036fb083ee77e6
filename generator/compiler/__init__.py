"""Writes an operator's first kernels with no language model: export, lower, fuse, schedule, emit."""

from collections.abc import Iterable, Sequence
from itertools import chain, starmap
from pathlib import Path
from typing import Any

from torch import nn

from generator.compiler.documents import documents
from generator.compiler.drop_in import drop_in
from generator.compiler.emit.design import Library, design_file
from generator.compiler.emit.host import host_file
from generator.compiler.errors import our_fault, placed_at_forward
from generator.compiler.frontend.call import interface_of
from generator.compiler.pruning import reached_only
from generator.compiler.variants import compile_variants
from generator.contract import Design, DesignPath

Examples = Iterable[tuple[nn.Module, Sequence[Any]]]


def compile_operator(
    name: str,
    examples: Examples,
    path: DesignPath,
    source: Path,
    out: Path,
    probes: Examples | None = None,
    topics: Sequence[str] = (),
) -> Design:
    """Compile a model for its cases, given on the meta device. `source` holds model.py; the files go to `out`.

    `probes` are the other calls that will be judged. They shape no kernel, but one that nothing reaches is left out.
    `topics` are the titles of the sections that the design must have.
    """
    examples, library = list(examples), Library(name)
    with placed_at_forward(examples[0][0], source), our_fault("compiling the model"):
        interface = interface_of(examples)
        calls = list(starmap(interface.call, examples))
        variants = compile_variants(calls, source)
        if probes is not None:
            variants = reached_only(variants, chain(calls, starmap(interface.call, probes)))
        files = {"model_new_tilelang.py": host_file(name, interface, variants, library)}
    files[f"design/tile_level/{name}.py"] = design_file(
        "The operator's kernels. Sizes and strides are run-time arguments.", [each.source for each in library.kernels]
    )
    with our_fault("writing the design"):
        files |= documents(name, path, variants, library, topics)
    for relative, text in files.items():
        (out / relative).parent.mkdir(parents=True, exist_ok=True)
        (out / relative).write_text(text, encoding="utf-8")
    operator = drop_in(name, files["model_new_tilelang.py"], variants)
    return Design(len(variants), [each.design for each in library.kernels], list(files), operator)
