"""Every device call in TileLang's code generator and templates is declared here, or stops as not modelled."""

import os
import re

import pytest
import torch

from generator.contract import FailureError
from generator.emulator.toolchain import COMPILER, run, tilelang_folder

SOURCE = tilelang_folder() / "src"
CALL = re.compile(r'(?<![\w.])(?:asc_\w+|__(?!builtin)[a-z]\w*[a-z\d])(?=[("<])')
COMMENT_OR_INCLUDE = re.compile(r"//.*|/\*[\s\S]*?\*/|#include.*")
WIDTHS = ["8", "16", "32"]
ATOMIC_TYPES = ["_float", "_float16", "_bfloat", "_int8", "_int16", "_int32"]
# The code generator prints these names in pieces. An empty list marks a variable's name.
ENDINGS = {
    "asc_sync_": [f"{to}_{verb}" for to in ["inter", "intra", "block", "subblock"] for verb in ["arrive", "wait"]],
    "asc_atomic_": ["add", "max", "min"],
    "asc_set_mmad_direction_": ["m", "n"],
    "asc_create_mask_b": WIDTHS,
    "asc_update_addr_reg_b": WIDTHS,
    **{f"asc_set_atomic_{mode}": ATOMIC_TYPES for mode in ["add", "max", "min"]},
    "__asc_pad_val": [],
    "__asc_rng_state": [],
}
NOT_DECLARED = [f"asc_update_addr_reg_b{width}" for width in WIDTHS]


def preprocessed(*arguments):
    return run([*COMPILER, "-E", "-P", "-x", "c++", *arguments]).stdout


def emitted_names():
    generator = COMMENT_OR_INCLUDE.sub("", (SOURCE / "ascend/codegen/codegen_ascend.cc").read_text())
    names = {start + ending for start in CALL.findall(generator) for ending in ENDINGS.get(start, [""])}
    rules = (SOURCE / "ascend/codegen/intrin_rule_ascend.cc").read_text()
    maths = re.findall(r'REGISTER_ASCEND_INTRIN\("(\w+)"\)', rules)
    return names | {spelling.format(name) for name in maths for spelling in ["{}", "{}f", "h{}"]}


def template_names(folder):
    """Some are built by macros, so the templates are expanded first."""
    text = "".join(header.read_text() for header in sorted((SOURCE / "tl_templates/ascend").glob("*.h")))
    (folder / "templates.h").write_text(re.sub("#include.*", "", text))
    return set(CALL.findall(preprocessed("-D__NPU_ARCH__=3510", str(folder / "templates.h"))))


def test_only_address_registers_are_undeclared(tmp_path):
    names = emitted_names() | template_names(tmp_path)
    declared = set(re.findall(r"(\w+)\s*\(", preprocessed("-include", "ascend950/device.h", os.devnull)))
    assert len(names) > 200
    assert names - declared == set(NOT_DECLARED)


@pytest.mark.parametrize("name", NOT_DECLARED)
def test_an_undeclared_call_is_named(ascend_c, name):
    with pytest.raises(FailureError, match=f"does not model {name}") as raised:
        ascend_c(f"{name}(64);", x=torch.zeros(1))
    assert raised.value.failure.kind == "not_modelled"
