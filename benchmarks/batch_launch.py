"""Times launching, summarising and cancelling a batch, in an empty data folder with no worker.

python benchmarks/batch_launch.py [TASKS]
"""

import io
import os
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from webapp import home

EXAMPLES = sorted((Path(home.__file__).parent / "examples").glob("*.py"))


def suite(tasks: int) -> io.BytesIO:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for number in range(tasks):
            archive.write(EXAMPLES[number % len(EXAMPLES)], f"level{number // 100}/{number}_task.py")
    return content


def timed(label: str, work: Callable[[], Any]) -> Any:
    clock, processor = time.perf_counter(), time.process_time()
    result = work()
    print(
        f"{label:10} {time.perf_counter() - clock:7.3f} s, {time.process_time() - processor:7.3f} s of processor time"
    )
    return result


def measure(tasks: int) -> None:
    from django.core.files.uploadedfile import SimpleUploadedFile

    from knowledge_base.access import Role
    from webapp.accounts.users import create_user
    from webapp.batches import launching, serializers, summary

    user, upload = create_user("benchmark", Role.ADMIN), SimpleUploadedFile("suite.zip", suite(tasks).getvalue())
    batch = timed("launch", lambda: serializers.launch_zip(user, {"tasks": upload}))
    assert timed("summarise", lambda: summary.detail(batch)).statuses == {"queued": tasks}
    timed("cancel", lambda: launching.cancel_batch(batch, user))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ["OPWRIGHT_HOME"] = folder
        home.set_up()
        measure(int(sys.argv[1]) if sys.argv[1:] else 200)
