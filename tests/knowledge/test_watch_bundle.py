import shutil
import subprocess
import sys

import pytest

from knowledge_base.index import Index
from tests.web.server import ROOT, wait_for

# Only the first scan is made, so that every later change has to arrive as a notification.
WATCHER = "import sys; from knowledge_base import watcher; watcher._SHORTEST_PAUSE = 1e9; watcher.main(sys.argv[1])"


@pytest.fixture
def indexed(library, save):
    """Waits until a real watcher has indexed exactly these titles. It reads the index, so it never scans."""
    index = Index(library.folder / "index")

    def indexed(titles):
        wait_for(lambda: (now := index.snapshot()) and {e.id: e.title for e in now.entries.values()} == titles, 20)

    save(library, "ops/a", title="One")
    with subprocess.Popen([sys.executable, "-c", WATCHER, library.folder], cwd=ROOT) as watcher:
        try:
            indexed({"ops/a": "One"})
            yield indexed
        finally:
            watcher.kill()


def git(folder, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True)


def test_edits_moves_and_deletions_are_indexed_unasked(library, save, indexed):
    root = library.bundle.root
    save(library, "ops/a", title="Two")
    save(library, "new/deep/尾块", title="Tail")
    indexed({"ops/a": "Two", "new/deep/尾块": "Tail"})
    (root / "new").rename(root / "moved")
    indexed({"ops/a": "Two", "moved/deep/尾块": "Tail"})
    save(library, "moved/deep/尾块", title="Edited after the move")
    (root / "ops").rename(library.folder / "outside")
    indexed({"moved/deep/尾块": "Edited after the move"})
    assert "moved" in (root / "index.md").read_text() and "ops" not in (root / "index.md").read_text()


def test_a_fresh_clone_and_a_later_pull_are_indexed(library, indexed, tmp_path):
    team = tmp_path / "team"
    team.mkdir()
    git(team, "init")

    def publish(name):
        (team / f"{name}.md").write_text(f"# {name}")
        git(team, "add", ".")
        git(team, "commit", "-m", name)

    publish("first")
    git(tmp_path, "clone", team, "clone")
    library.bundle.root.rename(tmp_path / "old")
    (tmp_path / "clone").rename(library.bundle.root)
    shutil.rmtree(tmp_path / "old")
    indexed({"first": "first"})
    publish("second")
    git(library.bundle.root, "pull")
    indexed({"first": "first", "second": "second"})
