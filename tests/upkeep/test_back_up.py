"""What a backup holds and leaves out, and runs that change while it is taken."""

import os
import shutil
import tarfile

import pytest
from msgspec.structs import replace

from generator import contract, workflow
from knowledge_base.library import Library, live_library
from webapp.runs import control, lifecycle
from webapp.runs.models import Run
from webapp.upkeep import UpkeepError, pairing, resuming, tarball
from webapp.upkeep.backup import back_up

pytestmark = pytest.mark.django_db(transaction=True)


def phases(count):
    return [contract.PhaseRecord(number, "Phase", "passed", 1.0, "Done.", []) for number in range(count)]


def move_on(run, status, count):
    state = replace(workflow.read_state(run.folder), status=status, phases=phases(count))
    workflow.RunFolder(run.folder).save("run", state)


@pytest.fixture
def unpacked(home, tmp_path):
    def back_up_and_unpack(warn=pytest.fail):
        back_up(tmp_path / "backup", False, warn)
        tarball.unpack(tmp_path / "backup", tmp_path / "unpacked")
        return tmp_path / "unpacked/files"

    return back_up_and_unpack


def test_it_holds_all_but_what_is_disposable(home, make_run, unpacked):
    run, bundle, warnings = make_run(), live_library().bundle.root, []
    kept = [f"runs/{run.pk}/input/poetry.lock", "knowledge/bundle/.git/HEAD", "knowledge/bundle/对\n齐.txt", "new/kind"]
    kept += [os.fsdecode(b"knowledge/bundle/\xff.txt"), f"knowledge/bundle/{'long/' * 40}a.md"]
    dropped = ["cache/a/b.so", "work/a/b", "runs/.new-a/input/b", f"runs/{run.pk}/scratch/a", "runs/99999/input/a"]
    for name in kept + dropped:
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text("text")
    (bundle / ".git/refs").mkdir()
    (bundle / "link.md").symlink_to(home / "new/kind")
    (run.folder / "task/kernel/build.sh").chmod(0o755)
    os.utime(home / "new/kind", (10**9, 10**9))
    files = unpacked(warnings.append)
    assert [name for name in [*kept, *dropped, "knowledge/index"] if (files / name).exists()] == kept
    assert (files / "knowledge/bundle/.git/refs").is_dir() and (files / "new/kind").stat().st_mtime == 10**9
    assert (files / f"runs/{run.pk}/task/kernel/build.sh").stat().st_mode & 0o100
    assert set(warnings) == {"knowledge/bundle/link.md is left out, because it is a link or a special file."}


def test_changes_before_the_moment_are_in_it_and_later_ones_are_not(make_run, unpacked, monkeypatch):
    run, bundle, still, write = make_run(status="running"), live_library().bundle, Library.still, tarball.write

    def change_first(library):
        move_on(run, "passed", 8)
        run.record(workflow.result(run.folder))
        bundle.write("early", "# Early\n")
        bundle.delete("traps/missing_mem_bar")
        return still(library)

    def change_later(*arguments):
        bundle.write("late", "# Late\n")
        bundle.delete("early")
        make_run()
        write(*arguments)

    monkeypatch.setattr(Library, "still", change_first)
    monkeypatch.setattr(tarball, "write", change_later)
    files = unpacked()
    assert [workflow.read_state(folder).status for folder in (files / "runs").iterdir()] == ["passed"]
    names = ["early", "late", "traps/missing_mem_bar"]
    assert [name for name in names if (files / f"knowledge/bundle/{name}.md").exists()] == ["early"]


def test_rows_catch_up_with_folders_that_were_copied_a_moment_later(make_run, user):
    ahead, ended, resumed, cancelled, lost = (make_run(status="running", phases=phases(2)) for _ in range(5))
    control.cancel(resumed, user)
    control.cancel(cancelled, user)
    move_on(ahead, "running", 4)
    move_on(ended, "passed", 8)
    move_on(resumed, "queued", 1)
    shutil.rmtree(lost.folder)
    resuming.requeue_all()
    found = [(run.status, run.phases.count()) for run in user.runs.order_by("id")]
    assert found == [("queued", 4), ("passed", 8), ("queued", 1), ("cancelled", 2), ("errored", 2)]


def test_a_run_that_was_ended_away_from_its_folder_stays_ended(make_run):
    interrupted, given_up = make_run(status="queued", phases=[]), make_run(status="running", phases=phases(7))
    interrupted.owner = None
    lifecycle.cancel(interrupted)  # as Ctrl-C does to a command that waits for a device
    given_up.phases.create(number=7, name="Learn", status="running", seconds=0, summary="", files=[])
    lifecycle.abort(given_up, "environment", "Its workers died.")
    resuming.requeue_all()
    assert list(Run.objects.order_by("id").values_list("status", flat=True)) == ["cancelled", "errored"]


def test_an_earlier_backup_is_replaced_only_on_request_and_by_a_whole_one(home, tmp_path, monkeypatch):
    (target := tmp_path / "backup").write_text("earlier")
    with pytest.raises(UpkeepError, match="--overwrite"):
        back_up(target, False, pytest.fail)

    def full_disk(*_):
        raise OSError("No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError):
        patch.setattr(tarfile.TarFile, "addfile", full_disk)
        back_up(target, True, pytest.fail)
    assert target.read_text() == "earlier" and sorted(tmp_path.iterdir()) == [target, home]
    back_up(target, True, pytest.fail)
    assert tarball.read_manifest(target).format == tarball.FORMAT


def test_a_backup_that_would_be_of_no_use_is_refused(home, make_run, tmp_path):
    run = make_run()
    for target, cause in [(home / "a", "inside the data"), (tmp_path, "not a file"), (tmp_path / "a/b", "no folder")]:
        with pytest.raises(UpkeepError, match=cause):
            back_up(target, True, pytest.fail)
    with pairing.alone(), pytest.raises(UpkeepError, match="is going on"):
        back_up(tmp_path / "backup", False, pytest.fail)
    run.delete()
    with pytest.raises(UpkeepError, match="OPWRIGHT_DATABASE_URL"):
        back_up(tmp_path / "backup", False, pytest.fail)
    make_run()
    shutil.rmtree(home / "runs")
    with pytest.raises(UpkeepError, match="OPWRIGHT_HOME"):
        back_up(tmp_path / "backup", False, pytest.fail)


def test_a_mistyped_data_folder_is_not_created(opwright):
    done = opwright("backup", "a.tar.gz")
    assert done.returncode == 2 and "is not a data folder" in done.stderr and not opwright.home.exists()
