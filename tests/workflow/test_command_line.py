"""`python -m generator`, as a user types it."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

ENVIRONMENT = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
COMMAND = [sys.executable, "-m", "generator"]


def generate(folder, *arguments):
    return subprocess.run([*COMMAND, *arguments], cwd=folder, env=ENVIRONMENT, capture_output=True, text=True)


def test_json_is_all_that_standard_output_holds(tmp_path, scale_source):
    (tmp_path / "my scale.py").write_text(scale_source + "print('chatter')\n")
    done = generate(tmp_path, "my scale.py", "--json", "--out", "a/b")
    result = json.loads(done.stdout)
    assert (done.returncode, result["status"], result["folder"]) == (0, "passed", str(tmp_path / "a/b"))
    assert len(result["seconds"]["phases"]) == 8
    assert "6 Verify all" in done.stderr
    assert (tmp_path / "a/b/kernel/build.sh").exists()


def test_a_missing_task_is_bad_input(tmp_path):
    done = generate(tmp_path, "absent.py", "--json")
    assert (done.returncode, json.loads(done.stdout)["failure"]["message"]) == (2, "absent.py does not exist.")


def test_a_message_cannot_drive_the_terminal(tmp_path):
    (tmp_path / "model.py").write_text("raise ValueError('\\x1b[2J [bold]text[/]')")
    done = generate(tmp_path, "model.py")
    assert done.returncode == 2
    assert "[bold]text[/]" in done.stdout
    assert "\x1b" not in done.stdout + done.stderr
    assert (tmp_path / "model-1" / "trace.md").exists()


def test_ctrl_c_ends_the_run_in_good_order(tmp_path, scale_source):
    (tmp_path / "model.py").write_text(scale_source)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*COMMAND, "model.py", "--json"], cwd=tmp_path, env=ENVIRONMENT, **pipes) as process:
        assert "0 Classify" in process.stderr.readline()
        process.send_signal(signal.SIGINT)
        output, _ = process.communicate()
    assert (process.returncode, json.loads(output)["status"]) == (130, "cancelled")


def test_the_caller_imports_neither_torch_nor_django():
    check = "import sys, generator.__main__; print({'torch', 'tilelang', 'django'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", check], env=ENVIRONMENT, text=True) == "set()\n"
