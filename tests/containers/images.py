"""Builds the images on a debootstrap base, in a podman storage of the tests' own that later builds reuse.

It needs only the standard library, so that CI can run it as a script while pip makes the virtual environment.
"""

import ast
import fcntl
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
STORE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "opwright-tests")
PODMAN = os.environ | {
    "CONTAINERS_CONF": str(STORE / "containers.conf"),
    "CONTAINERS_STORAGE_CONF": str(STORE / "storage.conf"),
}
SETTINGS = {
    # crun, systemd and the default ulimits are not available on every machine that is itself a container or a microVM.
    "containers.conf": f"""
        containers.default_ulimits = ["nofile=4096:4096", "nproc=4096:4096"]
        network.network_config_dir = "{STORE}/networks"
        engine = {{runtime = "runc", cgroup_manager = "cgroupfs", events_logger = "file", tmp_dir = "{STORE}/tmp"}}
    """,
    "storage.conf": f'storage = {{driver = "overlay", graphroot = "{STORE}/images", runroot = "{STORE}/run"}}',
}
# All that the base has of CANN: the script that sets its variables, in the place where the vendor's images keep it.
CANN = "usr/local/Ascend/ascend-toolkit"
SET_ENV = f"export ASCEND_HOME_PATH=/{CANN}/latest\n"


def problem():
    if missing := [name for name in ("podman", "runc", "debootstrap", "apt-get") if not shutil.which(name)]:
        return f"The container tests need {', '.join(missing)}."
    return "The container tests need root." if os.geteuid() else None


def podman(*arguments, **options):
    return output("podman", *arguments, env=PODMAN, **options)


def output(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    if done.returncode:
        raise RuntimeError(f"{command} failed:\n{done.stdout[-3000:]}\n{done.stderr[-3000:]}")
    return done.stdout


def build():
    """Leaves the images opwright-runner, opwright-web and opwright-ascend."""
    STORE.mkdir(parents=True, exist_ok=True)
    with (STORE / "lock").open("w") as lock, tempfile.TemporaryDirectory() as folder:
        fcntl.flock(lock, fcntl.LOCK_EX)
        for name, text in SETTINGS.items():
            (STORE / name).write_text(text)
        if not podman("images", "--quiet", "opwright-base"):
            _import_base(Path(folder, "base"))
        # Without "+cpu", the images take the same build of torch as the virtual environment.
        torch = re.search(r"^torch==(.*)", (CHECKOUT / "constraints.txt").read_text(), re.MULTILINE)[1]
        options = ["--build-arg=BASE=opwright-base", f"--build-arg=TORCH={torch}", *_pip_options(Path(folder))]
        for target in ("runner", "web", "ascend"):
            names = [f"--target={target}", f"--tag=opwright-{target}", "--file=docker/Dockerfile"]
            podman("build", "--network=host", "--pull=never", *options, *names, ".", cwd=CHECKOUT)
        podman("image", "prune", "--force")


def wait():
    """For a build that another process began, and whose failure that process reports."""
    with (STORE / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)


def _import_base(root):
    release = platform.freedesktop_os_release()["VERSION_CODENAME"]
    sources = output("apt-get", "update", "--print-uris")
    mirror = re.search(rf"'(\S+)/dists/{release}/main/", sources)[1]
    output("debootstrap", "--variant=minbase", release, root, mirror)
    shutil.rmtree(root / "var/cache/apt/archives")
    (root / CANN / "latest").mkdir(parents=True)
    (root / CANN / "set_env.sh").write_text(SET_ENV)
    with subprocess.Popen(["tar", "-C", root, "-c", "."], stdout=subprocess.PIPE) as tar:
        podman("import", "-", "opwright-base", stdin=tar.stdout)


def _pip_options(folder):
    """Has pip in a build find packages as it does on this machine, local folders of wheels included."""
    listed = re.findall(r"^(\S+?)\.([\w-]+)=(.*)", output(sys.executable, "-m", "pip", "config", "list"), re.MULTILINE)
    found = {name: ast.literal_eval(value) for _, name, value in sorted(listed, key=lambda row: row[0] == ":env:")}
    sources = ("index-url", "extra-index-url", "find-links", "trusted-host", "proxy")
    settings = {name: " ".join(found[name].split()) for name in sources if name in found}
    places = [word.removeprefix("file://") for value in settings.values() for word in value.split()]
    # A local index links to files beside its own folder.
    local = {Path(place).parent if Path(place).name == "simple" else Path(place) for place in places}
    options = [f"--volume={path}:{path}:ro" for path in sorted(local) if path.is_absolute() and path.exists()]
    if bundle := found.get("cert") or os.environ.get("REQUESTS_CA_BUNDLE"):
        settings["cert"] = "/run/secrets/ca"
        options.append(f"--secret=id=ca,src={bundle}")
    (folder / "pip.conf").write_text("[global]\n" + "".join(f"{name} = {value}\n" for name, value in settings.items()))
    return [*options, f"--secret=id=pip,src={folder / 'pip.conf'}"]


if __name__ == "__main__":
    build()
