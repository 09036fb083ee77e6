import pytest
from msgspec.structs import replace

from generator.contract import Observation, Timing
from knowledge_base.learning.learn import learn, receipt_of
from knowledge_base.preflight import preflight
from knowledge_base.search import Query, search

SOFTMAX, FAILURES = "learned/ascend950/softmax", "learned/ascend950/failures/"


@pytest.fixture
def ran(live, evidence):
    """Learns from a run of one case. `second` adds the emulator's pass of a case that failed on the device."""

    def ran(run, executor, failure=None, time=20.0, subject="a", model="0", tile=4096, second=False):
        base = evidence(run, failure=failure, tile=tile)
        seen = [Observation(subject * 32, executor, failure, None if failure else time, base.schedules)]
        seen += [Observation(subject * 32, "emulator", None, time, base.schedules)] * second
        device = {"soc": "Ascend950PR", "timing": Timing("device", time, 1.5, 2.0)} if executor == "npu" else {}
        return learn(live, replace(base, executed_on=executor, model=model * 32, observations=seen, **device))

    return ran


def disputed(library):
    return [entry.id for entry in library.snapshot().entries.values() if entry.disputes]


def handed_out(library):
    return [note.id for note in preflight(library, "softmax", ["Reduction"], "ascend950")]


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("emulated", "real", "flagged"),
    [
        ({}, {"failure": "device_fault"}, [SOFTMAX]),
        ({}, {"time": 61.0}, [SOFTMAX]),
        ({}, {"time": 6.0}, [SOFTMAX]),
        ({"failure": "precision"}, {}, [FAILURES + "precision"]),
        ({}, {"time": 55.0}, []),
        ({"time": 2.0}, {"time": 9.0}, []),
        ({}, {"failure": "environment"}, []),
        ({}, {"failure": "memory"}, []),
        ({}, {"failure": "precision", "subject": "b"}, []),
        ({}, {"failure": "precision", "model": "1"}, []),
        ({"failure": "out_of_bounds"}, {}, []),
        ({"failure": "precision"}, {"failure": "device_fault"}, []),
    ],
)
def test_what_contradicts_whichever_came_first(live, ran, order, emulated, real, flagged):
    for run, executor, facts in [(1, "emulator", emulated), (2, "npu", real)][::order]:
        ran(run, executor, **facts)
    assert disputed(live) == flagged
    assert not set(flagged) & set(handed_out(live))


@pytest.mark.parametrize(("tile", "flagged"), [(4096, [SOFTMAX]), (512, [])])
def test_another_operators_failure_disputes_the_schedule_that_it_shares(live, ran, tile, flagged):
    ran(1, "emulator")
    ran(2, "npu", "device_hang", model="1", tile=tile, second=True)
    assert disputed(live) == flagged


def test_a_curator_sees_the_dispute_and_settles_it_for_good(live, ran, curator):
    ran(1, "emulator")
    curator.decide("approve", SOFTMAX)
    assert "Nothing waits" in curator.read("")
    assert ran(2, "npu", "precision") == [FAILURES + "precision", SOFTMAX]
    reason = "passed on the emulator in run 1 failed with precision in run 2 (Ascend950PR)"
    assert reason in curator.read("")
    assert reason in curator.get(f"/cards/{SOFTMAX}/", follow=True).text
    assert reason in search(live, Query("softmax schedules")).results[0].disputes[0]
    curator.decide("approve", SOFTMAX)
    ran(2, "npu", "precision")
    assert (disputed(live), SOFTMAX in handed_out(live)) == ([], True)
    ran(3, "emulator")
    assert disputed(live) == [f"{SOFTMAX}-proposal-1"]


def test_learning_again_after_a_crash_adds_nothing(live, ran):
    ran(1, "emulator")
    written, text = ran(2, "npu", "precision"), live.get(SOFTMAX).text
    receipt_of(live, "2").unlink()
    assert (ran(2, "npu", "precision"), live.get(SOFTMAX).text) == (written, text)


def test_a_dispute_follows_an_applied_proposal_and_outlasts_the_next(live, ran, curator):
    ran(1, "emulator", subject="c", tile=64)
    curator.decide("approve", SOFTMAX)
    curator.decide("approve", *ran(2, "emulator"))
    ran(3, "npu", time=200.0)
    assert disputed(live) == [SOFTMAX]
    assert "Approved" in curator.decide("approve", f"{SOFTMAX}-proposal-1")
    assert disputed(live) == [SOFTMAX]
