"""What is worth searching for in a pasted log: its error lines, without what differs from one run to the next."""

import re

# A time starts a new record, even where a search box or a shell has joined the lines.
_TIME = re.compile(r"\b\d{4}[-/]\d\d[-/]\d\d(?:[ T_-]\d\d:\d\d[\d:.,]*Z?)?|\b\d\d:\d\d:\d\d[\d.,]*")
_NOISE = re.compile(
    r"""\x1b\[[\d;]*m                                         # a terminal's colours
    | \b0x[\da-f]{7,}\b | \b(?=[a-f]*\d)[\da-f]{12,}\b        # addresses and digests
    | \b\d{1,3}(?:\.\d{1,3}){3}(?::\d+)?                      # network addresses
    | \b(?:line|pid|tid)[ :=]+\d+ | \[(?:rank)?\d{1,5}\]      # line and process numbers
    | \[(?:error|warn|warning|info|debug)\] | traceback\ \(most\ recent\ call\ last\)
    | \bfile\ (?=") | \bin\ <module> | \bin\ file\ included\ from""",
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
_PATH = re.compile(
    r"""(?<![\w./\\-])
    (?: [\w./\\-]+\.(?:py|[ch]|cc|[ch]pp|cce|cu|asc|mlir|so|o|cmake|make|sh)\b (?:"?(?::\d+)+)?
      | /[\w.-]+/[\w./-]+ )""",
    re.VERBOSE | re.ASCII,
)
_ALARM = re.compile(r"error|exception|fail|fatal|abort|assert|fault\b|panic|错误|失败|异常|报错", re.IGNORECASE)
_STAMPED = re.compile(r"\[(?:info|debug)\]|\b(?:INFO|DEBUG)\b")

_CONTEXT_WEIGHT = 0.4
_PATH_WEIGHT = 0.3
_LOG_LINES = 3


def lines(text: str) -> list[tuple[str, float]]:
    """The text's distinct lines and how much each counts, most telling first. Prose comes back as it is."""
    records = [record for record in _TIME.sub("\n", text).splitlines() if record.strip()]
    alarms = {record for record in records if _ALARM.search(record) and not _STAMPED.search(record)}
    is_log = bool(alarms) and len(records) >= _LOG_LINES
    weights: dict[str, float] = {}
    for record in records:
        weight = _CONTEXT_WEIGHT if is_log and record not in alarms else 1.0
        record = _NOISE.sub(" | ", record)
        if rest := _PATH.sub(" | ", record).strip(" |"):
            weights.setdefault(rest, weight)
        for path in _PATH.findall(record):
            weights.setdefault(re.sub(r"(:\d+)+$", "", path.rpartition("/")[2]), weight * _PATH_WEIGHT)
    return sorted(weights.items(), key=lambda line: -line[1]) or [(text, 1.0)]
