"""One failure with what a trace says about it, and the error messages that it quotes."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from knowledge_base.ingest.traces import cues
from knowledge_base.ingest.traces.clauses import (
    Clause,
    inherited_topic,
)
from knowledge_base.ingest.traces.outline import Statement

_QUOTED = re.compile(r"`([^`]*)`")
_BARE_MESSAGE = re.compile(
    r"(?:\w+(?:Error|Exception)|(?<![\w ] )(?:fatal )?error|\bE[A-Z]\d{4}): [ -_a-~]{8,}", re.ASCII
)


@dataclass
class Lesson:
    failures: list[Clause]
    causes: list[Clause] = field(default_factory=list)
    fixes: list[Clause] = field(default_factory=list)
    tried: list[Clause] = field(default_factory=list)  # changes after which it failed as before
    shortcuts: list[Clause] = field(default_factory=list)
    notes: list[Statement] = field(default_factory=list)
    check: Clause | None = None  # the pass, or the different failure, that shows that the fix worked

    @property
    def errors(self) -> list[str]:
        return quoted_errors(self.failures)

    @property
    def kind(self) -> str:
        return kind_of(self.failures)

    @property
    def text(self) -> str:
        return " ".join([*self.errors, *(clause.text for clause in self.failures + self.causes + self.fixes)])


def quoted_errors(failures: Iterable[Clause]) -> list[str]:
    found: list[str] = []
    for clause in failures:
        is_listed = inherited_topic(clause.statement) == "error"
        found += [quote[1] for quote in _QUOTED.finditer(clause.text) if _is_message(quote, is_listed)]
        found += [*clause.code, *_BARE_MESSAGE.findall(_QUOTED.sub("\0", clause.text))]
    return list(dict.fromkeys(filter(None, map(str.strip, found))))


def _is_message(quote: re.Match[str], is_listed: bool) -> bool:
    is_announced = is_listed or cues.QUOTING.search(quote.string[: quote.start()])
    return bool(cues.MESSAGE.search(quote[1]) or (is_announced and len(re.findall("[a-z]{2} [a-z]{2}", quote[1])) > 1))


def is_stated_cause(clause: Clause) -> bool:
    return inherited_topic(clause.statement) == "cause" or bool(cues.ROOT_CAUSE.search(clause.text))


def kind_of(failures: Sequence[Clause]) -> str:
    text = " ".join(f"{clause.text} {' '.join(clause.code)[:2000]}" for clause in failures[:12])
    return next((kind for kind, pattern in cues.KINDS.items() if pattern.search(text)), "")
