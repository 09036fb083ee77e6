"""What is worth searching for in a pasted log: its error lines, without what differs from one run to the next."""

import re

# Where a record starts, even if a search box or a shell has joined the lines. Times are dropped on the way.
_RECORD = re.compile(
    r"""\n | \b\d{4}[-/]\d\d[-/]\d\d(?:[ T_-]\d\d:\d\d[\d:.,]*Z?)? | \b\d\d:\d\d:\d\d[\d.,]*
    | \ (?=File\ "|Traceback\ \(|\[ERROR\]|[\w.]{1,80}(?:Error|Exception):)""",
    re.VERBOSE | re.ASCII,
)
_NOISE = re.compile(
    r"""\x1b\[[\d;]*m                                         # a terminal's colours
    | \b0x[\da-f]{7,}\b | \b(?=[a-f]*\d)[\da-f]{12,}\b        # addresses and digests
    | \b\d{1,3}(?:\.\d{1,3}){3}(?::\d+)?                      # network addresses
    | \b(?:line|pid|tid)[ :=]+\d+ | \[(?:rank)?\d{1,5}\]      # line and process numbers
    | \[(?:error|warn|warning)\] | \bfile\ (?=") | \bin\ file\ included\ from""",
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
_PATH = re.compile(
    r"""(?<![\w./\\-])
    ( [\w./\\-]+\.(?:py|[ch]|cc|[ch]pp|cce|cu|asc|mlir|so|o|cmake|make|sh)\b | /[\w.-]+/[\w./-]+ ) (?::\d+)*""",
    re.VERBOSE | re.ASCII,
)
_ALARM = re.compile(r"error|exception|fail|fatal|abort|assert|fault\b|panic|错误|失败|异常|报错", re.IGNORECASE)
# Progress reports and stack frames, with the line of source under a frame.
_ROUTINE = re.compile(r"\b(?:INFO|DEBUG)\b|^\s*(?:\[ *\d+(?:%|/\d+)\]|-- |g?make(?:\[\d+\])?: (?:\*\*\*|Ent|Leav))")
_FRAME = re.compile(r'File "[^"]*", line \d|Traceback \(most recent|^\s*#\d+ +0x')

_CONTEXT = 0.4
_FILE_NAME = 0.3


def lines(text: str) -> list[tuple[str, float]]:
    """The text's distinct lines and how much each counts, most telling first. Every line of prose counts 1."""
    weights: dict[str, float] = {}
    for record, weight in _weighed([record for record in _RECORD.split(text) if record.strip()]):
        record = _NOISE.sub("|", record)
        weights.setdefault(_PATH.sub("|", record), weight)
        for path in _PATH.findall(record):
            weights.setdefault(path.rpartition("/")[2], weight * _FILE_NAME)
    return sorted(weights.items(), key=lambda line: -line[1])


def _weighed(records: list[str]) -> list[tuple[str, float]]:
    """A log has both routine lines and alarming ones. Its routine lines are dropped."""
    kept = []
    for before, record in zip(["", *records], records, strict=False):
        alarming = bool(_ALARM.search(_PATH.sub("", record)))
        in_frame = _FRAME.search(record) or (_FRAME.search(before) and record.startswith("    "))
        if not (_ROUTINE.search(record) or (in_frame and not alarming)):
            kept.append((record, 1.0 if alarming else _CONTEXT))
    is_log = len(kept) < len(records) and any(weight == 1 for _, weight in kept)
    return kept if is_log else [(record, 1.0) for record in records]
