"""What a job gets of an Ascend host in the default sandbox."""

import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pytest

from generator.contract import Device, FailureError
from generator.sandbox import CancelledError, LandlockSandbox
from tests.sandbox.npu_host import DEVICES_SEEN, make_host
from tests.sandbox.test_limits import SPIN, is_gone, spinning_job

FIFTH = Device("npu", "ascend950", 5, "Ascend950PR")


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    return tmp_path_factory.mktemp("host")


@pytest.fixture(scope="module")
def on_host(host):
    cann = host / "cann"
    for folder in ("bin", "python", "site-packages"):
        (cann / folder).mkdir(parents=True)
    (cann / "bin/bisheng").write_text("#!/bin/sh\necho stand-in")
    (cann / "bin/bisheng").chmod(0o755)
    (cann / "python/tbe.py").touch()
    (cann / "site-packages/torch_npu.py").write_text("import os\nVISIBLE = os.environ.get('ASCEND_RT_VISIBLE_DEVICES')")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(cann / "site-packages")
        make_host(host, patch)
        patch.setenv("ASCEND_HOME_PATH", str(cann))
        patch.setenv("PATH", str(cann / "bin"), prepend=":")
        patch.setenv("PYTHONPATH", f"{cann}/python:{host}/elsewhere")
        sandbox = LandlockSandbox()
    with sandbox:
        yield sandbox


@pytest.fixture
def run(on_host, job):
    return lambda source, **options: on_host.run(job(source, **options), Any)


def test_a_job_opens_only_the_device_that_it_asked_for(run):
    seen = run(DEVICES_SEEN, device=FIFTH)
    assert seen["opened"] == ["davinci5", "davinci_manager", "hisi_hdc", "ubcore"]
    assert seen["variables"] == ["1", "Ascend950PR"]  # the second of this host's NPUs
    assert seen["driver"] == "Version=stand-in"
    assert run(DEVICES_SEEN)["opened"] == []


def test_an_installed_torch_npu_is_first_imported_by_the_job_that_has_the_device(run):
    assert run("result = 'torch_npu' in sys.modules") is False
    assert run("from torch_npu import VISIBLE as result", device=FIFTH) == "1"


def test_every_job_has_canns_compiler(run):
    assert run("result = subprocess.check_output('bisheng', text=True)") == "stand-in\n"


def test_a_job_with_a_device_has_what_the_driver_needs(run, host):
    source = f"""
        import errno, fcntl, sqlite3, tbe
        reserved = mmap.mmap(-1, 2**42, mmap.MAP_PRIVATE, prot=0)
        sqlite3.connect("profile.db").execute("create table times (us)")
        try:
            fcntl.ioctl(os.open("{host}/dev/davinci5", os.O_RDWR), 0x4D01)
        except OSError as error:
            result = [errno.errorcode[error.errno], "{host}/elsewhere" in sys.path]
    """
    assert run(source, device=FIFTH) == ["ENOTTY", False]  # the stand-in's own answer, so the call reached it


def test_a_job_with_a_device_still_has_no_network_and_no_other_files(run, failure_of, tmp_path):
    (private := tmp_path / "private").touch(0o600)
    run(f"os.chmod({str(private)!r}, 0o777)", device=FIFTH)
    assert private.stat().st_mode & 0o777 == 0o600
    assert "Error" in failure_of(f"os.link({str(private)!r}, 'mine')", device=FIFTH).message
    assert "not permitted" in failure_of("socket.socket()", device=FIFTH).message


def test_a_missing_node_is_the_environments_fault(run):
    with pytest.raises(FailureError, match="davinci4") as caught:
        run("result = 1", device=Device("npu", "ascend950", 4, "Ascend950PR"))
    assert caught.value.failure.failure_class == "B"


def test_a_cancelled_job_is_dead_before_its_device_is_free(run, tmp_path):
    cancel = threading.Event()
    with ThreadPoolExecutor() as pool:
        running = pool.submit(run, SPIN, device=FIFTH, cancel=cancel)
        process = spinning_job(tmp_path)
        cancel.set()
        assert isinstance(running.exception(), CancelledError)
        assert is_gone(process)
