"""The hook's argument checks, and the project that is written from the kernels it lowers."""

import os
import subprocess

import msgspec
import pytest
import tilelang
import tilelang.ascend.language as T
import torch
from tilelang.contrib import bisheng

from generator.emulator import hook
from generator.emulator.kernel import Kernel, source_path
from generator.emulator.project import write_project

rows = T.dynamic("rows")


@T.prim_func
def scale(x: T.Tensor((rows, 64), "float32"), factor: T.float32, out: T.Tensor((rows, 64), "float32")):
    with T.Kernel(rows) as row, T.SimtVF(threads=64):
        for i in T.Parallel(64):
            out[row, i] = x[row, i] * factor


@pytest.fixture(scope="module")
def kernel():
    return hook.lower(scale)


def test_meta_tensors_reach_the_callback_in_the_launchers_order():
    calls = []
    hook.install(lambda *call: calls.append(call), device="meta")
    x = torch.empty(5, 64, device="meta")
    out = tilelang.compile(scale, out_idx=-1, target="ascend")(x, 2)
    ((kernel, arguments),) = calls
    assert [(p.name, p.written) for p in kernel.parameters] == [("x", 0), ("factor", 0), ("out", 1), ("rows", 0)]
    assert arguments[0] is x and arguments[2] is out and arguments[1::2] == [2.0, 5]
    assert out.shape == (5, 64)


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        ((torch.zeros(2, 64).half(), 1.0), TypeError, "x must be float32, not float16"),
        ((torch.zeros(128), 1.0), ValueError, "x must have 2 dimensions"),
        ((torch.zeros(3, 64), 1.0), ValueError, r"out must have shape \[3, 64\]"),
        ((torch.zeros(64, 2).T, 1.0), ValueError, "contiguous"),
        ((torch.zeros(2, 64, device="meta"), 1.0), ValueError, "x is on meta"),
        ((torch.zeros(2, 64), "1"), TypeError, "factor must be float32"),
        ((torch.zeros(2, 64),), TypeError, "takes 3 arguments"),
    ],
)
def test_bad_arguments_are_refused(arguments, error, words):
    hook.intercept(lambda *call: pytest.fail("launched"), device="cpu")
    with pytest.raises(error, match=words):
        tilelang.compile(scale)(*arguments, torch.zeros(2, 64))


def test_a_size_too_large_for_its_type_is_refused():
    hook.intercept(lambda *call: pytest.fail("launched"), device="meta")
    with pytest.raises(ValueError, match="rows is 2147483648"):
        tilelang.compile(scale, out_idx=-1)(torch.empty(2**31, 64, device="meta"), 1.0)


@pytest.mark.parametrize("name", ["../escape", "a b", "name\n", ""])
def test_a_name_that_is_no_identifier_reaches_no_file(kernel, tmp_path, name):
    renamed = msgspec.structs.replace(kernel, name=name)
    with pytest.raises(msgspec.ValidationError):
        msgspec.json.decode(msgspec.json.encode(renamed), type=Kernel)
    with pytest.raises(ValueError, match="not a valid kernel name"):
        write_project([renamed], tmp_path, "")
    assert list(tmp_path.iterdir()) == []


def test_the_project_holds_the_source_that_ran_and_builds_it_as_tilelang_would(kernel, tmp_path):
    files = write_project([kernel, kernel], tmp_path, "Not judged.")
    assert (tmp_path / source_path("scale")).read_text() == kernel.source
    assert max(map(len, kernel.source.splitlines())) <= 120
    assert {"kernel/include/LICENSE", "kernel/include/tl_templates/ascend/common.h"} <= set(files)
    assert "| `out` | float32 | Buffer, written |" in (tmp_path / "kernel/README.md").read_text()

    compiler = tmp_path / "bin/bisheng"
    compiler.parent.mkdir()
    compiler.write_text('#!/bin/sh\necho "$@"\n')
    compiler.chmod(0o755)
    environment = os.environ | {"BISHENG_HOME": str(tmp_path)}
    command = subprocess.check_output(["sh", tmp_path / "kernel/build.sh"], env=environment, text=True)
    assert command.startswith(" ".join(bisheng.get_bisheng_compile_options()))
    assert command.endswith("op_kernel/scale.asc -o build/libscale.so\n")
