"""What a job leaves is read only if it is a plain file of a fair size, inside the job's folder."""

import os

import pytest

from generator.contract import FailureError
from generator.sandbox import read_text, remove_tree


@pytest.fixture
def scratch(tmp_path):
    (tmp_path / "secret").write_text("hunter2")
    folder = tmp_path / "scratch"
    (folder / "sub").mkdir(parents=True)
    (folder / "sub" / "counts.json").write_text('{"total": 3}')
    (folder / "link").symlink_to(tmp_path / "secret")
    (folder / "up").symlink_to(tmp_path)
    (folder / "large").write_bytes(bytes(101))
    os.mkfifo(folder / "fifo")
    return folder


def test_a_plain_file_is_read(scratch):
    assert read_text(scratch, "sub/counts.json") == '{"total": 3}'


@pytest.mark.parametrize(
    "name", ["link", "up/secret", "../secret", "{}/secret", "fifo", "sub", "large", "no", "", "\0"]
)
def test_anything_else_is_refused(scratch, tmp_path, name):
    with pytest.raises(FailureError):
        read_text(scratch, name.format(tmp_path), limit=100)


def test_removal_copes_with_depth_and_follows_no_link(scratch, run, tmp_path):
    run("for _ in range(3000): os.mkdir('d'); os.chdir('d')")
    remove_tree(scratch)
    assert not scratch.exists()
    assert read_text(tmp_path, "secret") == "hunter2"
