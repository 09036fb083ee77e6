import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from webapp.fleet import leases, overview


def test_devices_workers_and_the_queue_are_shown(queue_run, offer, api, signed_in):
    running, waiting = queue_run("npu", name="<b>first</b>"), queue_run("npu")
    leases.take(offer(3, name="alpha"), running.pk)
    offer(3, name="beta", reaches_web=False, remote=True)
    offer(name="gamma")
    fleet = api.get("/api/v1/fleet/").json()
    assert [(each["index"], each["status"]) for each in fleet["devices"]] == [(3, "busy"), (None, "free")]
    assert (fleet["devices"][0]["holder"]["run"], fleet["devices"][0]["holder"]["worker"]) == (running.pk, "alpha")
    assert [each["status"] for each in fleet["workers"]] == ["online", "cut_off", "online"]
    assert [each["run"] for each in fleet["queue"]] == [waiting.pk]
    page = signed_in.get("/fleet/").text
    assert "&lt;b&gt;first" in page
    assert "This run is next." in page
    assert "Cannot reach this server" in page


@pytest.mark.parametrize("address", ["/fleet/", "/api/v1/fleet/"])
def test_the_number_of_queries_is_constant(queue_run, offer, signed_in, address):
    counts = []
    for _ in range(3):
        leases.take(offer(), queue_run().pk)
        queue_run("npu")
        with CaptureQueriesContext(connection) as queries:
            assert signed_in.get(address).status_code == 200
        counts.append(len(queries))
    assert counts[1] == counts[2]


def test_the_queue_comes_in_pages(queue_run, api, signed_in, monkeypatch):
    monkeypatch.setattr(overview, "PAGE_SIZE", 2)
    runs = [queue_run() for _ in range(3)]
    for number in (2, 10**30):
        assert [each["run"] for each in api.get(f"/api/v1/fleet/?page={number}").json()["queue"]] == [runs[2].pk]
    assert api.get("/api/v1/fleet/?page=%00").status_code == 400
    assert 'href="?page=2"' in signed_in.get("/fleet/?page=x").text
