"""Task folders as upstream's agents leave them, and ways to hand them in."""

import io
import json
import zipfile
from textwrap import indent

from django.core.files.uploadedfile import SimpleUploadedFile

TRACE = """\
# Trace: 4_RowNorm

- 时间: 2026-04-02
- 算子: 4_RowNorm
- 最终结果: PASS (tilelang) | PASS (ascendc)

## 阶段二: AscendC

- Error: `aicore exception: The write address of the MTE instruction is out of range`
- Cause: the last tile was copied whole, past the end of the output
- Fix: copy the tail with DataCopyPad and its real length, after which all cases passed

尾块没有对齐，改用双缓冲之后流水线不再等待。

## 阶段三: 性能分析

- **加速比**: 1.85x
"""


def model(*lines, imports="import torch"):
    return f"{imports}\n\n\nclass Model(torch.nn.Module):\n    def forward(self, x, y):\n" + indent(
        "\n".join(lines) + "\n", " " * 8
    )


ROW_NORM = {
    "model.py": model("return x * torch.rsqrt((x * x).mean(-1, keepdim=True) + 1e-6) * y"),
    "4_RowNorm.json": '{"inputs": [{"name": "x", "type": "tensor", "dtype": "bf16", "shape": [3, 70]}]}\r\n',
    "4_RowNorm.json.bak": b"\xef\xbb\xbf\xff\x00 not text",
    "design/__init__.py": "",
    "design/tile_level/row_norm.py": "with T.Kernel(20, is_npu=True) as (cid, vid):\n    pass\n",
    "kernel/row_norm_kernel.h": '#include "kernel_operator.h"\nvoid CopyOut() { AscendC::DataCopyPad(y, local); }\n',
    "kernel/pybind11.cpp": "// binds\n",
    "times.csv": "Impl  Status  Mean(ms)\nreference  OK  0.370\nascendc  OK  0.200\n",
    "说明 copy.md": "# 说明\n\n<script>alert(1)</script>\n",
    "trace.md": TRACE,
}
ATTENTION = {"model.py": model("return torch.einsum('qd,kd->qk', x, y).softmax(-1)"), "kernel/build.sh": "dav-3510\n"}
LOOKUP = {"model.py": model("return torch.index_select(x, 0, y)")}
THREE = {"4_RowNorm": ROW_NORM, "attention": ATTENTION, "lookup": LOOKUP}


def flat(tasks):
    return {
        f"{task}/{name}": content.encode() if isinstance(content, str) else content
        for task, files in tasks.items()
        for name, content in files.items()
    }


def write(folder, tasks):
    for name, content in flat(tasks).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def read(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def zipped(files, name="tasks.zip"):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for path, content in files.items():
            archive.writestr(path, content)
    return SimpleUploadedFile(name, stream.getvalue())


def unzipped(response):
    with zipfile.ZipFile(io.BytesIO(response.getvalue())) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def hand_in(client, tasks):
    """The tasks' ids, by folder."""
    report = client.post("/api/v1/archive/import/", {"files": zipped(flat(tasks))}).json()
    return {item["folder"]: item["id"] for item in report["tasks"]}


def found(client, **query):
    return [task["name"] for task in client.get("/api/v1/archive/", query).json()["results"]]


def call_tool(client, tool, **arguments):
    body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}
    headers = {"Accept": "application/json, text/event-stream", "MCP-Protocol-Version": "2025-11-25"}
    result = client.post("/mcp", body, content_type="application/json", headers=headers).json()["result"]
    text = result["content"][0]["text"]
    return text if result.get("isError") else json.loads(text)
