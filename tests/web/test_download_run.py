import io
import os
import zipfile

from tests.web.conftest import TASK_FILES


def test_the_zip_is_the_task_folder(signed_in, make_run):
    run = make_run("My ../ op")
    response = signed_in.get(f"/runs/{run.pk}/download/")
    assert response.headers["Content-Disposition"] == f'attachment; filename="my-op-{run.pk}.zip"'
    with zipfile.ZipFile(io.BytesIO(response.getvalue())) as archive:
        contents = {name.removeprefix(f"my-op-{run.pk}/"): archive.read(name).decode() for name in archive.namelist()}
        assert archive.getinfo(f"my-op-{run.pk}/kernel/build.sh").external_attr >> 16 & 0o111
    assert contents == TASK_FILES


def test_nothing_is_read_through_a_link(signed_in, api, make_run, home):
    run = make_run()
    (home / "private").mkdir()
    (home / "private/key").write_text("hidden")
    (run.folder / "task/key.md").symlink_to(home / "private/key")
    (run.folder / "task/folder").symlink_to(home / "private")
    os.mkfifo(run.folder / "task/pipe")
    with zipfile.ZipFile(io.BytesIO(api.get(f"/api/v1/runs/{run.pk}/download/").getvalue())) as archive:
        assert len(archive.namelist()) == len(TASK_FILES)
    for name in ("key.md", "folder/key", "pipe", "../../../private/key", str(home / "private/key")):
        assert signed_in.get(f"/runs/{run.pk}/files/{name}").status_code == 404
        assert api.get(f"/api/v1/runs/{run.pk}/files/{name}").status_code == 404


def test_a_run_with_no_task_folder_says_so(api, make_run):
    response = api.get(f"/api/v1/runs/{make_run(files={}).pk}/download/")
    assert (response.status_code, response.json()) == (404, {"detail": "This run has no task folder to download."})
