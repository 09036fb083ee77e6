"""Takes a design or a candidate's files out of a model's reply. Nothing in a reply is run here."""

import re
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath
from typing import NamedTuple

from markdown_it import MarkdownIt

from generator.contract import Failure, FailureError

ENTRY = "model_new_tilelang.py"
MAX_NOTE = 500
_KERNEL_FILE = re.compile(r"design/(tile|block)_level/[A-Za-z_]\w{0,63}\.py", re.ASCII)
_NAME = re.compile(r"(?<![\w./\\~-])[\w./\\~-]{1,200}\.py\b")
_NAMING_COMMENT = re.compile(r"#+[ \t=-]*(?:(?:file|filename|path):[ \t]*)?(\S+\.py)[ \t=-]*", re.IGNORECASE)
_MODEL_NEW = re.compile(r"^class ModelNew\b", re.MULTILINE)
_WRAPPER = re.compile(r"^(`{3,}|~{3,})[ \t]*(?:markdown|md)\b.*\n", re.MULTILINE | re.IGNORECASE)
_FENCE = re.compile(r"^(`{3,}|~{3,})", re.MULTILINE)
# Without HTML, a fence straight after a tag such as <file> is still a fence.
_MARKDOWN = MarkdownIt("commonmark", {"html": False}).disable("inline")


class Answer(NamedTuple):
    files: dict[str, str]
    note: str


class _Block(NamedTuple):
    name: str | None
    code: str


def read_design(reply: str) -> str:
    """The reply is the document, though models like to put a fence around it, even one as short as those within."""
    wrapper, fences = _WRAPPER.search(reply), list(_FENCE.finditer(reply))
    if wrapper and wrapper.start() == fences[0].start():
        reply = reply[wrapper.end() : None if len(fences) % 2 else fences[-1].start()]
    return reply.strip() + "\n"


def read_candidate(reply: str, earlier: Mapping[str, str]) -> Answer:
    """A file of `earlier` stays if the reply does not replace it and it is still used. Raises `bad_reply`."""
    blocks, prose = _parse(reply)
    named = {block.name: block.code for block in blocks if block.name and _is_whole(block)}
    files = {name: code for name, code in named.items() if name == ENTRY or _KERNEL_FILE.fullmatch(name)}
    left_out = f"Left out, as no file of a candidate: {', '.join(sorted(named.keys() - files.keys()))}."
    if not files or ENTRY not in {*files, *earlier}:
        raise _bad(f"The reply has no code block with the whole of {ENTRY}, which defines `class ModelNew`.")
    note = " ".join(prose.split())[:MAX_NOTE]
    return Answer(_still_used(earlier, files) | files, note if named == files else f"{left_out} {note}"[:MAX_NOTE])


def _parse(reply: str) -> tuple[list[_Block], str]:
    tokens = [token for token in _MARKDOWN.parse(reply) if token.type in ("fence", "inline")]
    if not any(token.type == "fence" for token in tokens) and reply.lstrip().startswith(("import ", "from ", '"""')):
        return [_Block(ENTRY, reply.strip() + "\n")], ""
    blocks, prose, label = [], [], ""
    for token in tokens:
        if token.type == "inline":
            prose.append(token.content)
            label = token.content.rpartition("\n")[2]
            continue
        if token.map and token.map[1] - token.map[0] < len(token.content.removesuffix("\n").split("\n")) + 2:
            _refuse_unless_empty(token.content)
        blocks.append(_Block(_name(token.info, label, token.content), token.content))
        label = ""
    return blocks, " ".join(prose)


def _refuse_unless_empty(unclosed: str) -> None:
    """Half a file can be valid Python. A stray fence at the very end does no harm."""
    if unclosed.strip():
        raise _bad("The reply ends inside a code block, so it is not complete.")


def _name(info: str, label: str, code: str) -> str | None:
    """From the fence's own line or the code's first comment, else from what it defines, else from the line above."""
    comment = _NAMING_COMMENT.fullmatch(code.lstrip().partition("\n")[0].strip())
    if stated := next(_names(f"{info} {comment[1] if comment else ''}"), None):
        if stated.startswith(("/", "~")) or ".." in stated.split("/"):
            raise _bad(f"The reply names a file outside the candidate: {stated}")
        return ENTRY if PurePosixPath(stated).name == ENTRY else stated
    if _MODEL_NEW.search(code):
        return ENTRY
    is_python = info.strip().lower() in ("", "py", "python", "python3")
    return next((name for name in _names(label) if is_python and _KERNEL_FILE.fullmatch(name)), None)


def _names(text: str) -> Iterator[str]:
    return (name.replace("\\", "/").removeprefix("./") for name in _NAME.findall(text))


def _is_whole(block: _Block) -> bool:
    """An excerpt that a model shows to explain its change must not replace the file."""
    if block.name == ENTRY:
        return bool(_MODEL_NEW.search(block.code))
    return bool(re.search(r"^(import|from) ", block.code, re.MULTILINE))


def _still_used(earlier: Mapping[str, str], files: Mapping[str, str]) -> dict[str, str]:
    kept = {ENTRY: earlier[ENTRY]} if ENTRY in earlier else {}
    while True:
        words = set(re.findall(r"\w+", "\n".join((kept | dict(files)).values())))
        used = {name for name in earlier if _KERNEL_FILE.fullmatch(name) and PurePosixPath(name).stem in words}
        if used <= kept.keys():
            return kept
        kept |= {name: earlier[name] for name in sorted(used)}


def _bad(message: str) -> FailureError:
    return FailureError(Failure("A", "bad_reply", message))
