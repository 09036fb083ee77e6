"""Takes `msprof --export=on --output=FOLDER`, and writes the op_summary of what the stand-in torch_npu recorded."""

import csv
import json
import sys
from pathlib import Path

HEADER = [
    "Device_id", "Model ID", "Task ID", "Stream ID", "Op Name", "OP Type", "OP State", "Task Type",
    "Task Start Time(us)", "Task Duration(us)", "Task Wait Time(us)", "Block Num", "Input Shapes",
]  # fmt: skip

if __name__ == "__main__":
    assert sys.argv[1] == "--export=on"
    folder = Path(sys.argv[2].removeprefix("--output="))
    (folder / "mindstudio_profiler_output").mkdir()
    with (folder / "mindstudio_profiler_output/op_summary_20260101000000.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(HEADER)
        for task, (name, duration) in enumerate(json.loads((folder / "tasks.json").read_text())):
            start = f"{1767225600000000 + task * 10**6}.250\t"  # the tab keeps a spreadsheet from rounding it
            row = [0, 2**32 - 1, task, 2, name, name, "dynamic", "AI_VECTOR_CORE", start, f"{duration:.3f}", 0, 64]
            writer.writerow([*row, '"7,33;7,33"'])
