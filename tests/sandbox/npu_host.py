"""A stand-in for an Ascend host: device nodes that are really /dev/zero and /dev/null, and a driver's version file."""

import os
import stat

import pytest

ZERO, NULL = os.makedev(1, 5), os.makedev(1, 3)
NODES = {"davinci3": ZERO, "davinci5": NULL, "davinci_manager": NULL, "hisi_hdc": NULL, "ubcore": NULL}
DRIVER_GROUP = 4321
# A job's source.
DEVICES_SEEN = f"""
from contextlib import suppress
from pathlib import Path
root = Path(os.environ.get("OPWRIGHT_HOST_ROOT", "/"))
result = dict(present=[], opened=[], first_byte=None, driver=None)
for name in {list(NODES)}:
    if (root / "dev" / name).exists():
        result["present"].append(name)
    with suppress(OSError), open(root / "dev" / name, "r+b", buffering=0) as node:
        if not result["opened"]:
            result["first_byte"] = list(node.read(1))
        result["opened"].append(name)
with suppress(OSError):
    result["driver"] = (root / "usr/local/Ascend/driver/version.info").read_text()
result["variables"] = [os.environ.get(name) for name in ("ASCEND_RT_VISIBLE_DEVICES", "SOC_VERSION")]
"""


def make_host(root, monkeypatch):
    if os.geteuid():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Only root can make device nodes.")
    for folder in ("dev", "usr/local/Ascend/driver"):
        (root / folder).mkdir(parents=True)
    (root / "usr/local/Ascend/driver/version.info").write_text("Version=stand-in")
    for name, number in NODES.items():
        os.mknod(root / "dev" / name, stat.S_IFCHR, number)
        os.chown(root / "dev" / name, 0, DRIVER_GROUP)
        (root / "dev" / name).chmod(0o660)
    monkeypatch.setenv("OPWRIGHT_HOST_ROOT", str(root))
