"""What the kernel says that processes use."""

import re
from contextlib import suppress
from pathlib import Path

# A container's own control group, under the second version and under the first.
MEMORY_EVENTS = ("/sys/fs/cgroup/memory.events", "/sys/fs/cgroup/memory/memory.oom_control")


def of_process(pid: int) -> dict[str, int]:
    """Mapped files are left out of the memory, since the kernel can reclaim them."""
    text = ""
    with suppress(OSError):  # the process may have just ended
        text += Path(f"/proc/{pid}/status").read_text(errors="replace")
        text += Path(f"/proc/{pid}/io").read_text()

    def total(names: str) -> int:
        return sum(map(int, re.findall(rf"^(?:{names}):\s+(\d+)", text, re.MULTILINE)))

    return {
        "memory": 1024 * total("RssAnon|RssShmem|VmSwap"),
        "threads": total("Threads"),
        "written": max(total("wchar"), total("write_bytes")),
    }


def seconds_queued(pid: int) -> float:
    """How long its main thread has been ready to run while other processes had the cores."""
    with suppress(OSError):
        return int(Path(f"/proc/{pid}/schedstat").read_text().split()[1]) / 1e9
    return 0


def out_of_memory_kills() -> int:
    """How many processes the kernel has killed to keep this container within its memory."""
    text = "".join(path.read_text() for path in map(Path, MEMORY_EVENTS) if path.exists())
    return sum(map(int, re.findall(r"^oom_kill (\d+)", text, re.MULTILINE)))
