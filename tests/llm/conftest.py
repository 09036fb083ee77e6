"""One small task that is taken as far as its brief once, and copied for each scripted model."""

import shutil

import pytest

from generator import workflow
from generator.contract import Request
from tests.llm.work import MODEL, Library


@pytest.fixture(scope="package")
def briefed(shared_sandbox, build_cache, tmp_path_factory):
    """The folder of a run that stopped in its design phase for want of an endpoint, and was queued again."""
    folder = tmp_path_factory.mktemp("briefed")
    (folder / "input").mkdir()
    (folder / "input/model.py").write_text(MODEL)
    workflow.start(folder, Request("triple", "model.py", author="llm"))
    result = workflow.run_all(workflow.Context("1", folder, shared_sandbox, Library(), cache=build_cache))
    assert (result.status, result.failure.kind) == ("errored", "endpoint"), result.failure
    workflow.rewind(folder)
    return folder


@pytest.fixture
def folder(briefed, tmp_path):
    return shutil.copytree(briefed, tmp_path / "run")


@pytest.fixture
def run(folder, shared_sandbox, build_cache):
    """Takes `folder` to its end against a scripted server."""

    def go(server, provider="openai", knowledge=None, **settings):
        endpoint, knowledge = server.endpoint(provider, **settings), knowledge or Library()
        context = workflow.Context("1", folder, shared_sandbox, knowledge, cache=build_cache, endpoint=endpoint)
        return workflow.run_all(context)

    return go
