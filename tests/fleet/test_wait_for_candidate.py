import msgspec
import pytest
from rest_framework.exceptions import ValidationError

from generator import workflow
from tests.fleet.test_upload_phase import Remote
from tests.web.outside import judged, kernel, open_run
from webapp.candidates import submitting
from webapp.fleet import leases
from webapp.fleet.models import Worker
from webapp.fleet.waiting import waiting_for
from webapp.runs.models import Run
from webapp.upkeep.resuming import requeue_all


def test_a_candidate_that_comes_while_a_worker_has_the_run_is_not_lost(user, offer):
    run, device = judged(open_run(user), "failed"), offer()
    assert leases.next_run(device) is None
    rested = {"state/run.json": msgspec.json.encode(workflow.read_state(run.folder))}
    submitting.finish(run, user)
    remote = Remote(device)
    assert submitting.submit(run, user, kernel()) == 2
    assert remote.upload(1, rested, phase=7) == 204
    assert Run.objects.get().status == "queued" and remote.upload(2, rested, phase=7) == 409
    leases.release(remote.lease)
    assert leases.next_run(device) == run.pk


def test_only_a_worker_with_an_endpoint_takes_an_llm_run(user, offer, queue_run):
    plain, parent = offer(), queue_run("npu")
    with pytest.raises(ValidationError, match="No worker has a language model"):
        submitting.start_from(parent, user, "llm")
    equipped = offer(has_endpoint=True)
    run, behind = submitting.start_from(parent, user, "llm", executor="emulator"), queue_run()
    assert (leases.next_run(plain), leases.next_run(equipped)) == (behind.pk, run.pk)
    Worker.objects.filter(has_endpoint=True).delete()
    assert "language model" in waiting_for([run])[run.pk]


def test_a_restore_keeps_a_run_waiting_and_finds_a_candidate_that_its_row_had_not_seen(user):
    runs = [judged(open_run(user), status) for status in ("failed", "failed", "passed")]
    for run in runs[1:]:
        workflow.submit(run.folder, kernel())
    requeue_all()
    assert list(Run.objects.order_by("pk").values_list("status", flat=True)) == ["waiting", "queued", "queued"]
