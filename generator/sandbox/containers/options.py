"""Everything that a run's container is given, and everything that it is denied."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from generator.contract import Device
from generator.sandbox import ascend
from generator.sandbox.containers import files, inside
from generator.sandbox.containers.settings import ContainerSettings

ENTRY = f"import sys, {inside.__name__} as inside; sys.exit(inside.main(*sys.argv[1:]))"
HostPath = Callable[[Path], str]


@dataclass(frozen=True)
class Folders:
    """Each has the same name in the container as for the worker, so a job's paths need no translation."""

    run: Path
    cache: Path | None

    @property
    def scratch(self) -> Path:
        return self.run / "scratch"

    @property
    def read_only(self) -> list[Path]:
        return [self.run, self.cache] if self.cache else [self.run]


def options(settings: ContainerSettings, folders: Folders, device: Device | None, host: HostPath) -> dict[str, Any]:
    """The docker SDK's arguments for creating the container."""
    mounts = [_bind(host(path), path) for path in folders.read_only]
    mounts.append(_bind(host(folders.scratch), folders.scratch, read_only=False))
    if device:
        mounts += [_bind(host(path), _usual_name(path)) for path in ascend.driver_files()]
    return {
        "command": ["python3", "-I", "-c", ENTRY, inside.code_version(), str(settings.seconds)],
        "working_dir": str(folders.scratch),
        "mounts": mounts,
        **_restrictions(settings),
        **(_npu(device, host) if device else {}),
    }


def _restrictions(settings: ContainerSettings) -> dict[str, Any]:
    return {
        "user": "{}:{}".format(*files.user()),
        "network_mode": "none",
        "read_only": True,
        "cap_drop": ["ALL"],
        "security_opt": ["no-new-privileges"],
        "mem_limit": settings.memory_bytes,
        "memswap_limit": settings.memory_bytes,  # memory and swap together
        "pids_limit": settings.processes,
        "tmpfs": {"/tmp": "size=64m,mode=1777"},
        # Only the fork parent writes here. A job's output goes to its phase's log, through its warden.
        "log_config": {"type": "json-file", "config": {"max-size": "1m"}},
    }


def _npu(device: Device, host: HostPath) -> dict[str, Any]:
    nodes = ascend.nodes(device)
    return {
        "devices": [f"{host(node)}:{_usual_name(node)}:rw" for node in nodes],
        # The driver gives its nodes to a group, HwHiAiUser by default, whose number differs between hosts.
        "group_add": sorted({str(node.stat().st_gid) for node in nodes} - {"0"}),
        "environment": {"ASCEND_RT_VISIBLE_DEVICES": "0", "SOC_VERSION": device.soc},
    }


def _usual_name(path: Path) -> Path:
    return "/" / path.relative_to(ascend.host_root())


def _bind(source: str, target: Path, read_only: bool = True) -> dict[str, Any]:
    return {"Type": "bind", "Source": source, "Target": str(target), "ReadOnly": read_only}
