"""A delivered kernel/ is built into a wheel, installed, and used as a PyTorch operator."""

import os
import subprocess
import sys

import pytest

GATED = """\
import torch


class Model(torch.nn.Module):
    def __init__(self, width):
        super().__init__()
        self.gain, self.activation = torch.nn.Parameter(torch.randn(width)), torch.nn.functional.relu

    def forward(self, x, shift=1.5, named=False):
        y = self.activation(x * self.gain) + shift
        return {"y": y, "rest": None} if named else y


def get_init_inputs():
    return [48]


def get_input_groups():
    return [[torch.randn(7, 48)], [torch.randn(7, 48), 2.5, True]]
"""
SET_UP = """\
import sys
sys.modules["tilelang"] = sys.modules["generator"] = None
import pytest, torch
from model import Model
from model_new_ascendc import ModelNew

model, new = Model(40), ModelNew(40)
new.load_state_dict(model.state_dict())
new.to("npu")
x = torch.randn(5, 40)
"""
EMULATED = """\
torch.testing.assert_close(new(x.npu(), 3, True)["y"].cpu(), model(x, 3))
with pytest.raises(NotImplementedError, match="not generated for .*float16"):
    new(x.half().npu())
with pytest.raises(ValueError, match="on one NPU"):
    new(x)

from opwright_gated.packing import pack
arguments = (x.npu(), 0.5, False, new.gain.detach(), *pack([new.activation]))
assert set(torch.library.opcheck(torch.ops.opwright.gated, arguments).values()) == {"SUCCESS"}

first = torch.nn.Linear(8, 40)
inputs = [torch.randn(rows, 8) for rows in (5, 9, 3000)]
expected = [model(first(x)).tanh() for x in inputs]
compiled = torch.compile(torch.nn.Sequential(first.npu(), new, torch.nn.Tanh()), fullgraph=True, dynamic=True)
for x, wanted in zip(inputs, expected):
    torch.testing.assert_close((got := compiled(x.npu())).cpu(), wanted)
    torch.compiler.set_stance("fail_on_recompile")
with pytest.raises(NotImplementedError, match="no gradient"):
    got.sum().backward()
"""
ON_DEVICE = """\
sizes, address = {}, torch.Tensor.data_ptr
torch.Tensor.data_ptr = lambda tensor: sizes.__setitem__(address(tensor), tensor.nbytes) or address(tensor)
torch_npu.room_after = sizes.get
with torch.no_grad():
    torch.testing.assert_close(new(x.npu()).cpu(), model(x))
torch.npu.synchronize()  # The stand-in raises here if a kernel was launched on another stream.
assert [name for name, _ in torch_npu.state.tasks if name.startswith("gated")]
"""


@pytest.fixture(scope="module")
def task(run, installed_host):
    installed_host.behave()
    task = run("emulator", until=6, name="gated", source=GATED) / "task"
    install = ["-m", "pip", "install", "--no-build-isolation", "--no-index", "--target", "site", "./kernel"]
    python(task, *install, environment=installed_host.environment)
    return task


def python(task, *arguments, environment):
    done = subprocess.run(
        [sys.executable, *arguments], cwd=task, env=os.environ | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_installed_wheel_is_an_operator_under_the_emulator(task, pytestconfig):
    script = SET_UP.replace('sys.modules["tilelang"] = sys.modules["generator"] = None', "") + EMULATED
    (task / "use.py").write_text(script)
    python(task, "-m", "generator.emulator", "use.py", environment={"PYTHONPATH": f"site:{pytestconfig.rootpath}"})


def test_the_same_wheel_launches_its_libraries_on_the_current_stream(task, host):
    environment = host.environment | {"PYTHONPATH": f"site:{host.environment['PYTHONPATH']}"}
    python(task, "-c", "import torch_npu\n" + SET_UP + ON_DEVICE, environment=environment)
