"""A job reaches nothing outside it. Every file, listener and process aimed at here is one that the test made."""

import os
import select
import socket
import subprocess
import sys
import uuid
from pathlib import Path
from typing import Any

import pytest

from generator.sandbox import LandlockSandbox, confinement_problem, system

REFUSED = ("PermissionError", "Function not implemented")


@pytest.fixture
def secret(tmp_path):
    path = tmp_path / "home" / "secret_key"
    path.parent.mkdir()
    path.write_text("hunter2")
    return path


@pytest.fixture
def bystander():
    with subprocess.Popen(["sleep", "60"], env={"KEY": "hunter2", "PATH": os.defpath}) as process:
        yield process
        process.kill()


def test_this_machine_can_confine_jobs():
    assert confinement_problem() is None


@pytest.mark.parametrize(
    "action",
    [
        "open(secret).read()",
        "os.listdir(os.path.dirname(secret))",
        "os.symlink(secret, 'link'); open('link').read()",
        "os.link(secret, 'link')",
        "open(secret, 'a')",
        "open(secret + '.new', 'w')",
        "os.truncate(secret, 0)",
        "os.remove(secret)",
        "os.rename(secret, 'mine')",
        "os.chmod(secret, 0o777)",
        "os.chown(secret, 1, 1)",
        "os.utime(secret, (0, 0))",
        "os.setxattr(secret, 'user.note', b'x')",
        "open(__file__, 'a')",
        "os.open(__file__, os.O_RDONLY | os.O_TRUNC)",
        "os.fchmod(os.open(__file__, os.O_RDONLY), 0o777)",
        "os.mkfifo('pipe')",
    ],
)
def test_files_outside_are_out_of_reach(failure_of, secret, action):
    before = secret.stat()
    failure = failure_of(f"secret = {str(secret)!r}\n{action}")
    assert failure.place == "model.py:3"
    assert any(sign in failure.message for sign in REFUSED)
    assert secret.stat().st_ctime_ns == before.st_ctime_ns
    assert list(secret.parent.iterdir()) == [secret]


def test_a_program_that_the_job_starts_is_confined_too(run, secret):
    assert run(f"result = subprocess.run(['cat', {str(secret)!r}], capture_output=True, text=True).stdout") == ""


def test_the_checkout_is_unreadable_but_for_the_generator(run):
    paths = [str(system.PACKAGE / "traits.py"), str(system.PACKAGE.parent / "pyproject.toml")]
    source = f"result = [subprocess.run(['cat', path], capture_output=True).returncode for path in {paths}]"
    assert run(source) == [0, 1]


def test_a_hidden_folder_inside_a_readable_one_stays_hidden(job, tmp_path, monkeypatch):
    packages = tmp_path / "site-packages"
    (packages / "data").mkdir(parents=True)
    (packages / "data" / "secret_key").write_text("hunter2")
    (packages / "shortcut").symlink_to(packages / "data")
    (packages / "library.py").write_text("answer = 42")
    monkeypatch.syspath_prepend(packages)
    source = f"""
        import library
        paths = [{str(packages)!r} + name for name in ("/data/secret_key", "/shortcut/secret_key")]
        result = [library.answer, subprocess.run(["cat", *paths], capture_output=True, text=True).stdout]
    """
    with LandlockSandbox(hidden=[packages / "data"]) as sandbox:
        assert sandbox.run(job(source), Any) == [42, ""]


@pytest.mark.parametrize("kind", ["tcp", "mptcp", "udp", "unix", "unix datagram", "abstract"])
def test_listeners_hear_nothing(failure_of, tmp_path, monkeypatch, kind):
    family = socket.AF_INET if kind in ("tcp", "mptcp", "udp") else socket.AF_UNIX
    style = socket.SOCK_DGRAM if kind in ("udp", "unix datagram") else socket.SOCK_STREAM
    address = {"abstract": f"\0{uuid.uuid4()}"}.get(kind, str(tmp_path / "s"))
    with socket.socket(family, style) as listener:
        listener.bind(("127.0.0.1", 0) if family == socket.AF_INET else address)
        if style == socket.SOCK_STREAM:
            listener.listen()
        protocol = socket.IPPROTO_MPTCP if kind == "mptcp" else 0
        failure = failure_of(f"""
            client = socket.socket({family}, {style}, {protocol})
            client.connect({listener.getsockname()!r})
            client.send(b"hello")
        """)
        assert "PermissionError" in failure.message
        assert not select.select([listener], [], [], 0)[0]


@pytest.mark.parametrize(
    "action",
    [
        "os.kill(pid, signal.SIGKILL)",
        "resource.prlimit(pid, resource.RLIMIT_NOFILE, (1, 1))",
        "os.sched_setaffinity(pid, {0})",
        "os.setpriority(os.PRIO_PROCESS, pid, 19)",
        "open(f'/proc/{pid}/environ').read()",
        "open(f'/proc/{pid}/mem', 'rb')",
    ],
)
def test_other_processes_are_out_of_reach(failure_of, bystander, action):
    failure = failure_of(f"pid = {bystander.pid}\n{action}")
    assert any(sign in failure.message for sign in REFUSED)
    assert bystander.poll() is None


def test_ptrace_io_uring_and_namespaces_are_refused(run, bystander):
    source = f"""
        libc = ctypes.CDLL(None)
        ptrace_seize, io_uring_setup, new_user_namespace = 0x4206, 425, 0x10000000
        result = [
            libc.ptrace(ptrace_seize, {bystander.pid}, 0, 0),
            libc.syscall(io_uring_setup, 1, ctypes.create_string_buffer(120)),
            libc.unshare(new_user_namespace),
        ]
    """
    assert run(source) == [-1, -1, -1]


def test_a_job_inherits_no_secret_descriptor_or_capability(run):
    environment, descriptors, status = run("""
        links = [f"/proc/self/fd/{number}" for number in range(1024)]
        result = [
            open("/proc/self/environ").read() + str(os.environ),
            [os.readlink(link).partition(":")[0] for link in links if os.path.lexists(link)],
            open("/proc/self/status").read(),
        ]
    """)
    assert "hunter2" not in environment
    assert descriptors == ["/dev/null", "pipe", "pipe", "pipe", "pipe"]
    assert "CapPrm:\t0000000000000000" in status
    assert "NoNewPrivs:\t1" in status


def test_gxx_and_torch_work_inside(run):
    source = """
        import torch
        open("a.cc", "w").write('#include <vector>\\nextern "C" int size() { return std::vector<int>(3).size(); }')
        subprocess.run(["g++", "-shared", "-fPIC", "a.cc", "-o", "a.so"], check=True)
        torch.set_num_threads(2)
        result = [ctypes.CDLL("./a.so").size(), (torch.ones(300, 300) @ torch.ones(300, 300)).mean().item()]
    """
    assert run(source) == [3, 300]


def unprivileged_python():
    """Root becomes nobody. Where nobody cannot reach this installation, root gives up its capabilities instead."""
    if os.getuid() != 0:
        return [sys.executable]
    nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
    for python in (sys.executable, "/usr/bin/python{}.{}".format(*sys.version_info)):
        command = [*nobody, "env", f"PYTHONPATH={os.pathsep.join(system.site_folders())}", python]
        check = [*command, "-c", "import generator.sandbox"]
        if subprocess.run(check, cwd=system.PACKAGE.parent, capture_output=True).returncode == 0:
            return command
    return ["setpriv", "--bounding-set=-all", "--inh-caps=-all", sys.executable]


def test_an_ordinary_user_gets_the_same_sandbox():
    owner = f"""if True:
        import tempfile, typing
        from pathlib import Path
        from generator.sandbox import Job, LandlockSandbox, remove_tree
        folder = Path(tempfile.mkdtemp())
        (folder / "secret").write_text("hunter2")
        (folder / "job.py").write_text({Path(__file__).with_name("script_job.py").read_text()!r})
        (folder / "model.py").write_text('''if True:
            import os, subprocess
            os.makedirs("outer/inner"); os.mkdir("outer/locked", 0)
            commands = ["cat ../secret", "touch ../new", "echo 'int main() {{}}' | g++ -xc++ -"]
            result = [subprocess.run(command, shell=True).returncode for command in commands]
        ''')
        readable = [folder / "job.py", folder / "model.py"]
        with LandlockSandbox() as sandbox:
            print(sandbox.run(Job(f"{{readable[0]}}:run", readable[1], folder / "scratch", readable), typing.Any))
        remove_tree(folder)
        print(folder.exists())
    """
    command = [*unprivileged_python(), "-c", owner]
    done = subprocess.run(command, cwd=system.PACKAGE.parent, capture_output=True, text=True)
    assert done.stdout == "[1, 1, 0]\nFalse\n", done.stderr
