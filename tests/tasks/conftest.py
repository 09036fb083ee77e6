import sys
import textwrap

import pytest

from generator.tasks import load_task

HEADER = "import torch; from torch import nn; import torch.nn.functional as F\n"


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Loads a model.py whose first line holds the imports, so that the given source starts on line 2."""
    monkeypatch.setattr(sys, "path", list(sys.path))

    def load(source, cases_file=None, name="model.py"):
        (tmp_path / name).write_text(HEADER + textwrap.dedent(source).lstrip("\n"))
        return load_task(tmp_path, name, cases_file)

    return load


@pytest.fixture
def function(load):
    """A task with one case, from the parameters and result of `forward` and the text of its inputs."""

    def function(parameters, result, inputs, init="pass", init_inputs=""):
        return load(f"""
            class Model(nn.Module):
                def __init__(self, *sizes):
                    super().__init__()
                    {init}
                def forward(self, {parameters}):
                    return {result}
            def get_inputs():
                return [{inputs}]
            def get_init_inputs():
                return [{init_inputs}]
        """)

    return function
