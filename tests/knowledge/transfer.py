"""What the tests of ingest and export share."""

import io
import zipfile
from functools import partial

from knowledge_base.ingest.batch import Terms, ingest
from knowledge_base.ingest.sources import File

CURATOR, ENGINEER = Terms("human:curator", True), Terms("human:engineer", False)


def card(title, body="Text.", **fields):
    lines = "".join(f"{key}: {value}\n" for key, value in {"type": "Runbook", "title": title, **fields}.items())
    return f"---\n{lines}---\n{body}\n"


def encoded(content):
    return content.encode() if isinstance(content, str) else content


def hand_in(library, files, terms=CURATOR):
    return ingest(library, [File(path, partial(io.BytesIO, encoded(text))) for path, text in files.items()], terms)


def outcomes(report):
    return {item.path: item.outcome for item in report.files}


def write_tree(root, files):
    for path, content in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(encoded(content))


def tree(root):
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in root.rglob("*") if path.is_file()}


def zipped(files):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return stream.getvalue()
