"""Adds to a delivered kernel/ what builds a wheel of it. The wheel needs neither TileLang nor Opwright."""

import hashlib
import json
from collections.abc import Sequence
from importlib.resources import files

import msgspec

from generator.contract import DropIn
from generator.emulator.kernel import Kernel

MODEL = "model_new_ascendc.py"
PACKAGE = "kernel/python/"  # It repeats model_new_tilelang.py, so searches and comparisons leave it out.
COPIED = {f"{PACKAGE}{name}.py": f"{name}.py" for name in ("launching", "packing", "registering")}
COPIED["kernel/setup.py"] = "building.py"
ENTRY = '''\
"""Importing this package registers torch.ops.opwright.{name}."""

from . import host
from .registering import register

register(host)
'''
PYPROJECT = """\
[build-system]
requires = ["setuptools>=70.1"]
build-backend = "setuptools.build_meta"

[project]
name = "opwright-{distribution}"
version = "1.0+{version}"
description = "torch.ops.opwright.{name} for the Ascend 950"
requires-python = ">=3.11"
# torch is not listed: it must be the build that the host's torch_npu was made for.

[tool.setuptools]
packages = ["opwright_{name}"]
package-dir = {{ opwright_{name} = "python" }}
package-data = {{ opwright_{name} = ["kernels.json"] }}
"""
README = """\
## The wheel

`pip install .` here, or `pip wheel .`, makes `opwright_{name}` from `python/` and the kernels. Importing it registers
`torch.ops.opwright.{name}`, which `../model_new_ascendc.py` calls. With CANN's environment set, the build runs
`build.sh`. Without it, the wheel holds only the sources, and runs only under `opwright emulate`.
"""


def wheel_files(name: str, drop_in: DropIn, kernels: Sequence[Kernel]) -> dict[str, str]:
    """By their paths in the task folder."""
    described = {kernel.name: msgspec.to_builtins(kernel) for kernel in sorted(kernels, key=lambda each: each.name)}
    version = hashlib.sha256(json.dumps([drop_in.host, described]).encode()).hexdigest()[:12]
    for description in described.values():
        del description["source"]  # It is in op_kernel/.
    return {path: (files(__name__) / source).read_text("utf-8") for path, source in COPIED.items()} | {
        MODEL: drop_in.model,
        "kernel/pyproject.toml": PYPROJECT.format(name=name, distribution=name.replace("_", "-"), version=version),
        f"{PACKAGE}__init__.py": ENTRY.format(name=name),
        f"{PACKAGE}host.py": drop_in.host,
        f"{PACKAGE}kernels.json": json.dumps(described) + "\n",
    }
