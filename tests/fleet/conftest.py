"""Workers that are only rows, for the rules of the queue, and runs for them to take."""

from datetime import timedelta
from uuid import uuid4

import pytest
from django.db.models.functions import Now

from generator import contract
from tests.web.server import SMALL_MODEL


@pytest.fixture
def queue_run(user):
    from webapp.runs import launch, lifecycle

    def queue(executor="emulator", owner=user, name="double", **options):
        with lifecycle.staging_folder() as folder:
            (folder / "input").mkdir()
            (folder / "input/model.py").write_text(SMALL_MODEL)
            return launch.launch_staged(owner, folder, contract.Request(name, "model.py", executor=executor), **options)

    return queue


@pytest.fixture
def offer(home):
    """A new worker's offer of one device: NPU `index` of a shared host, or its own emulator. Its secret is its id."""
    from webapp.accounts.models import digest_of
    from webapp.fleet.models import Worker

    def announce(index=None, **fields):
        key = uuid4()
        fields = {"name": f"w-{key}", "reaches_web": True, "expires": Now() + timedelta(hours=1)} | fields
        worker = Worker.objects.create(id=key, digest=digest_of(str(key)), **fields)
        executor, device = ("emulator", str(key)) if index is None else ("npu", f"host/npu/{index}")
        return worker.offers.create(device=device, executor=executor, target="ascend950", index=index)

    return announce
