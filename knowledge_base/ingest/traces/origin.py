"""The run that a trace records: its operator, its date and its hardware."""

import re
from contextlib import suppress
from typing import NamedTuple

from knowledge_base import dates, platforms
from knowledge_base.ingest.traces.outline import Statement

_CHIP = re.compile(r"(?i)(?:ascend|昇腾) ?\d{3}\w{0,5}|\b(?:910[bc]\d?|950(?:pr|dt)|atlas a[235])\b", re.ASCII)


class Origin(NamedTuple):
    path: str
    operator: str
    date: str
    platforms: tuple[str, ...]


def origin_of(path: str, text: str, statements: list[Statement]) -> Origin:
    def stated(label: str) -> str:
        return next((one.value for one in statements[:40] if re.fullmatch(label, one.label, re.IGNORECASE)), "")

    heading = next((one.text for one in statements if one.depth == 1 and "trace" in one.text.lower()), "")
    names = f"{stated(r'算子(名称)?|(operator|op)( .*)?')} {heading} {'/'.join(reversed(path.split('/')))}"
    operator = re.search(r"(?i)\b(?!(?:trace|execution|md)\b)\w[\w-]{1,60}", names, re.ASCII)
    date = ""
    with suppress(ValueError):
        date = dates.iso(re.split(r"(?<=\d)[ T]\d+:", stated(r"时间|日期|(time|date)( .*)?"))[0])[:10]
    chips = {platform for name in _CHIP.findall(text) for platform in platforms.resolve(name)}
    return Origin(path, operator[0] if operator else "unnamed", date, tuple(sorted(chips)))
