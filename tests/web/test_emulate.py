SCRIPT = """\
import sys
import torch

print(sys.argv[1:], torch.ones(2, device="npu").sum().item())
sys.exit(7)
"""


def test_the_script_gets_its_arguments_untouched_and_needs_no_data_folder(opwright, tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    done = opwright("emulate", "script.py", "--help", "--", "--settings=a b")
    assert (done.returncode, done.stdout) == (7, "['--help', '--', '--settings=a b'] 2.0\n")
    assert not opwright.home.exists()
