"""--out never loses a file of the user's."""

from argparse import ArgumentTypeError

import pytest

from generator.workflow import files_under
from generator.workflow.delivery import deliver, output_folder


def fill(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


@pytest.mark.parametrize("name", [".", "README.md", "README.md/below"])
def test_a_place_that_holds_other_things_is_refused(tmp_path, name):
    with pytest.raises(ArgumentTypeError):
        output_folder(str(fill(tmp_path, {"README.md": "mine"}) / name))


def test_an_earlier_delivery_is_moved_aside_where_it_differs(tmp_path):
    earlier = {"trace.md": "# Trace: old", "model.py": "same", "kernel/a.asc": "edited", "notes.txt": "mine"}
    out = output_folder(str(fill(tmp_path / "out", earlier)))
    task = fill(tmp_path / "task", {"trace.md": "# Trace: new", "model.py": "same"})
    assert deliver(task, out) == out / "previous-1"
    assert {name: (out / name).read_text() for name in files_under(out)} == {
        "trace.md": "# Trace: new",
        "model.py": "same",
        "notes.txt": "mine",
        "previous-1/trace.md": "# Trace: old",
        "previous-1/kernel/a.asc": "edited",
    }
