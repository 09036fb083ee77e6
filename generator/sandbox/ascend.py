"""What an Ascend host has for a job: CANN for any job, and the driver and one NPU for a job that asks."""

import os
from pathlib import Path

from generator.contract import Device, Failure, FailureError

HOST_ROOT = "OPWRIGHT_HOST_ROOT"
# Every NPU of a host is driven through these. devmm_svm is on chips before the 950, the last three on super-nodes.
SHARED_NODES = ("davinci_manager", "hisi_hdc", "devmm_svm", "ubcore", "uburma", "ummu")
DRIVER_FILES = (
    "usr/local/dcmi", "usr/local/bin/npu-smi", "usr/local/Ascend/driver/lib64", "usr/local/Ascend/driver/version.info",
    "etc/ascend_install.info",
)  # fmt: skip
# What the driver's libraries and the profiler look up about the machine.
MACHINE_FILES = (
    "/sys", "/proc/devices", "/proc/stat", "/proc/version", "/etc/passwd", "/etc/group", "/etc/Ascend",
    "/etc/hdcBasic.cfg", "/etc/slog.conf",
)  # fmt: skip
TOOLKIT_HOMES = ("ASCEND_HOME_PATH", "ASCEND_TOOLKIT_HOME", "BISHENG_HOME")
TOOLKIT_VARIABLES = (*TOOLKIT_HOMES, "ASCEND_OPP_PATH", "ASCEND_AICPU_PATH", "TOOLCHAIN_HOME", "ASCEND_NPU_ARCH")


def host_root() -> Path:
    """Where this process sees its host's /dev and driver, which is not at / for a worker in a container."""
    return Path(os.environ.get(HOST_ROOT) or "/")


def nodes(device: Device) -> list[Path]:
    """The device's own node, then the shared ones that this host has."""
    own, *shared = (host_root() / "dev" / name for name in (f"davinci{device.index}", *SHARED_NODES))
    if not own.is_char_device():
        message = f"This worker announces NPU {device.index}, but its host has no {own}. Check the driver with npu-smi."
        raise FailureError(Failure("B", "environment", message))
    return [own, *filter(Path.is_char_device, shared)]


def driver_files() -> list[Path]:
    return [path for name in DRIVER_FILES if (path := host_root() / name).exists()]


def device_environment(device: Device) -> dict[str, str]:
    """The driver numbers the NPUs that it can see from 0, so /dev/davinci5 is 0 in a container that has no other."""
    below = sum((host_root() / f"dev/davinci{index}").exists() for index in range(device.index))
    return {"ASCEND_RT_VISIBLE_DEVICES": str(below), "SOC_VERSION": device.soc}


def toolkit_folders() -> list[Path]:
    """In older releases, `latest` is a folder of links into its neighbours."""
    homes = [Path(home) for name in TOOLKIT_HOMES if (home := os.environ.get(name))]
    return [home.parent if home.name == "latest" else home for home in homes]


def toolkit_entries(variable: str) -> list[str]:
    """CANN's part of a search path such as PATH."""
    folders = [folder.resolve() for folder in toolkit_folders()]
    entries = filter(os.path.isabs, os.environ.get(variable, "").split(os.pathsep))
    return [entry for entry in entries if any(Path(entry).resolve().is_relative_to(folder) for folder in folders)]


def toolkit_environment() -> dict[str, str]:
    """What CANN's set_env.sh has set for this process, apart from PATH and LD_LIBRARY_PATH."""
    found = {name: os.environ.get(name) for name in (*TOOLKIT_VARIABLES, HOST_ROOT)}
    found["PYTHONPATH"] = os.pathsep.join(toolkit_entries("PYTHONPATH"))
    return {name: value for name, value in found.items() if value}
