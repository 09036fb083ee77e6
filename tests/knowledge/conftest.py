import pytest

from generator.contract import CaseCounts, Evidence, Schedule, Timing
from knowledge_base.library import Library, live_library


@pytest.fixture(autouse=True)
def notice_edits_at_once(monkeypatch):
    monkeypatch.setattr("knowledge_base.library.RESCAN_SECONDS", 0)


@pytest.fixture
def library(tmp_path):
    """A library with no cards."""
    return Library(tmp_path / "knowledge")


@pytest.fixture
def live(home):
    """The data folder's library, with the shipped cards."""
    return live_library()


@pytest.fixture
def save():
    """Saves a card as an editor would, behind the library's back."""

    def save(library, card_id, body="", **fields):
        path = library.bundle.root / f"{card_id}.md"
        path.parent.mkdir(parents=True, exist_ok=True)
        lines = "".join(f"{key}: {value}\n" for key, value in {"type": "Runbook", **fields}.items())
        path.write_text(f"---\n{lines}---\n{body}\n")
        return path

    return save


@pytest.fixture
def evidence():
    """What a run hands in: a clean pass, unless it is given the kind of its failure."""

    def evidence(run_id, family="softmax", failure=None, tile=4096, paradigms=("Reduction",)):
        return Evidence(
            run_id=str(run_id),
            target="ascend950",
            executed_on="emulator",
            family=family,
            paradigms=list(paradigms),
            dtypes=["float16"],
            cases=CaseCounts(total=5, passed=4 if failure else 5, reduced=1),
            schedules=[("float16", Schedule("row", (tile,), cores=64, stages=2))],
            timing=Timing("model", 41.0, 1.12),
            failure_class="A" if failure else None,
            failure_kind=failure,
        )

    return evidence
