from datetime import timedelta

import pytest
from django.db import IntegrityError, transaction
from django.db.models.functions import Now

from webapp.accounts.users import get_or_create_user
from webapp.fleet import devices, leases, workspace
from webapp.fleet.models import Lease, Worker
from webapp.fleet.waiting import waiting_for
from webapp.runs import control, queue
from webapp.runs.models import Run


def start(offer):
    return leases.take(offer, leases.next_run(offer))


def kill(offer):
    Worker.objects.filter(pk=offer.worker_id).update(expires=Now() - timedelta(seconds=1))


def now(run):
    return Run.objects.get(pk=run.pk)


def test_a_run_that_waits_for_a_device_does_not_hold_up_the_others(queue_run, offer):
    for_npu, for_emulator = queue_run("npu"), queue_run()
    assert start(offer()).run_id == for_emulator.pk
    assert (now(for_npu).status, now(for_emulator).status) == ("queued", "running")
    assert start(offer(0)).run_id == for_npu.pk


def test_the_database_refuses_a_second_holder_of_a_device_or_of_a_run(queue_run, offer):
    first, second = queue_run("npu"), queue_run("npu")
    mine, neighbours, other = offer(0), offer(0), offer(1)
    lease = start(mine)
    assert leases.take(neighbours, second.pk) is None
    assert leases.take(other, first.pk) is None
    assert now(second).status == "queued"
    with pytest.raises(IntegrityError), transaction.atomic():
        Lease.objects.create(run=first, device="elsewhere")
    leases.release(lease)
    assert start(neighbours).run_id == first.pk  # handed back, it kept its place


def test_the_host_locks_a_device_whatever_the_database_says(offer):
    device = offer()
    with devices.lock(device):
        assert devices.lock(device) is None
    with devices.lock(device) as again:
        assert again


def test_single_runs_go_before_batches_whose_owners_take_turns(queue_run):
    colleague = get_or_create_user("colleague")
    mine = [queue_run(in_batch=True) for _ in range(3)]
    theirs = [queue_run(owner=colleague, in_batch=True) for _ in range(2)]
    single = queue_run()
    assert list(queue.queued()) == [single, mine[0], theirs[0], mine[1], theirs[1], mine[2]]


def test_a_command_stands_in_line_and_takes_only_its_own_run(queue_run, offer):
    earlier, own, later = (queue_run("npu") for _ in range(3))
    command = offer(0, is_command=True, own_run=own)
    assert leases.next_run(command) == own.pk  # Nobody else could start the earlier one.
    worker, elsewhere = offer(0), offer(1)
    assert (leases.next_run(command), leases.next_run(worker)) == (None, earlier.pk)
    start(elsewhere)
    assert (leases.next_run(command), leases.next_run(worker)) == (own.pk, None)
    assert leases.next_run(offer(2)) == later.pk


def test_an_unconfined_worker_takes_only_an_admins_run(queue_run, offer, admin_user):
    _, trusted = queue_run(), queue_run(owner=admin_user)
    assert leases.next_run(offer(confined=False)) == trusted.pk


def test_a_run_that_kills_its_workers_ends_and_can_be_resumed(queue_run, offer, user):
    run, statuses = queue_run("npu"), []
    for _ in range(3):
        start(device := offer(0))
        leases.reap()
        assert now(run).status == "running"
        kill(device)
        leases.reap()
        statuses.append(now(run).status)
    assert statuses == ["queued", "queued", "errored"]
    assert "3 workers in a row died" in now(run).result.failure.message
    assert (control.resume(run, user).status, now(run).result.failure) == ("queued", None)


def test_a_run_can_be_handed_back_any_number_of_times(queue_run, offer):
    run, device = queue_run(), offer()
    for _ in range(5):
        leases.release(start(device))
    assert now(run).status == "queued"


def test_a_cancelled_run_keeps_its_device_until_its_worker_lets_go(queue_run, offer, user):
    run, following, device = queue_run("npu"), queue_run("npu"), offer(0)
    lease = start(device)
    control.resume(control.cancel(run, user), user)
    assert leases.next_run(offer(1)) == following.pk
    assert leases.take(offer(0), following.pk) is None
    leases.fail(lease, "A late complaint.")
    leases.release(lease)
    assert start(device).run_id == run.pk


def test_only_a_workspace_whose_worker_is_dead_is_cleared(offer, home):
    alive, dead = (workspace.Workspace(offer().worker) for _ in range(2))
    alive.create()
    dead.folder.mkdir()
    workspace.look_at_neighbours()
    assert [path.name for path in home.glob("work/*/")] == [alive.folder.name]
    assert [str(worker.pk) for worker in Worker.objects.filter(expires__lt=Now() + timedelta(seconds=2))] == [
        dead.folder.name
    ]
    alive.remove()


def test_a_suspended_command_keeps_its_run(queue_run, offer):
    run = queue_run()
    start(command := offer(is_command=True, own_run=run))
    (suspended := workspace.Workspace(command.worker)).create()
    kill(command)
    workspace.look_at_neighbours()
    leases.reap()
    assert now(run).status == "running"
    suspended.remove()


def test_each_reason_to_wait_is_named(queue_run, offer, django_assert_max_num_queries):
    runs = [queue_run("npu") for _ in range(4)]

    def reason(index):
        fresh = list(Run.objects.all())
        with django_assert_max_num_queries(3):
            return waiting_for(fresh).get(runs[index].pk)

    assert "none is online" in reason(0)
    offer()
    assert "no worker that is online offers npu for ascend950" in reason(0)
    offer(1, reaches_web=False)
    assert "cannot reach this server" in reason(0)
    device = offer(0)
    assert "is free" in reason(0)
    start(device)
    assert reason(0) is None
    assert "This run is next" in reason(1)
    assert "2 runs are ahead" in reason(3)
    kill(device)
    assert "stopped answering" in reason(0)
