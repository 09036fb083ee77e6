"""Many cards written under one line of log.md, which tells the truth even if the writer is killed half-way."""

import os
from collections.abc import Mapping
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

import msgspec

from knowledge_base import durable, listings

_PLAN = ".unfinished-batch"


class _Plan(msgspec.Struct):
    message: str
    cards: dict[str, bytes]  # the digest of each card's new content, by its path in the bundle
    log: bytes  # the digest of log.md with the message in it


def write(root: Path, cards: Mapping[Path, bytes], message: str) -> None:
    recover(root)
    log = listings.logged(root, [message])
    digests = {str(path.relative_to(root)): sha256(content).digest() for path, content in cards.items()}
    durable.write_atomically(root / _PLAN, msgspec.json.encode(_Plan(message, digests, sha256(log).digest())))
    durable.write_all({**cards, root / listings.LOG: log})
    (root / _PLAN).unlink()


def recover(root: Path) -> None:
    """Log how far an interrupted batch got. It is not finished, as its cards may have been edited since."""
    if not (root / _PLAN).exists():
        return
    with suppress(msgspec.DecodeError):
        _settle(root, msgspec.json.decode((root / _PLAN).read_bytes(), type=_Plan))
    (root / _PLAN).unlink()


def _settle(root: Path, plan: _Plan) -> None:
    # The plan lies in the bundle, so it may have come with someone's git repository.
    cards = {root / name: digest for name, digest in plan.cards.items() if name and _is_inside(root, root / name)}
    durable.discard_unfinished([*cards, root / listings.LOG])
    written = sum(_holds(path, digest) for path, digest in cards.items())
    if written and not _holds(root / listings.LOG, plan.log):
        listings.log(root, [f"**Interrupted** after {written:,} of {len(cards):,} cards: {plan.message}"])


def _is_inside(root: Path, path: Path) -> bool:
    return root in Path(os.path.realpath(path)).parents


def _holds(path: Path, digest: bytes) -> bool:
    return path.is_file() and sha256(path.read_bytes()).digest() == digest
