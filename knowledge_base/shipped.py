"""Copies the cards that ship with Opwright into the live bundle, leaving a team's edits and deletions alone."""

import logging
from hashlib import sha256
from importlib import resources
from pathlib import Path

import msgspec

from knowledge_base.bundle import Bundle
from knowledge_base.durable import write_atomically
from knowledge_base.errors import NoSuchCardError
from knowledge_base.journal import Journal

# It lives in the bundle so that it travels with a copy or a git clone of it.
_RECORD = ".shipped.json"


class _Record(msgspec.Struct):
    release: str = ""  # a digest of all the cards last offered
    copied: dict[str, str] = {}  # by id, the digest of the text last copied in


def shipped_cards() -> dict[str, bytes]:
    source = Bundle(Path(str(resources.files("runbooks"))))
    return {card_id: source.path(card_id).read_bytes() for card_id in sorted(source.scan())}


def is_due(bundle: Bundle, offered: dict[str, bytes]) -> bool:
    """Whether there is anything to install. Without a readable record, a deletion would look like a new card."""
    try:
        return _read_record(bundle).release != _release(offered)
    except msgspec.DecodeError as error:
        logging.getLogger(__name__).warning("Shipped cards are not updated: %s: %s", bundle.root / _RECORD, error)
        return False


def install(bundle: Bundle, journal: Journal, offered: dict[str, bytes]) -> None:
    """Add the cards never seen before, and update those that are still as they were copied."""
    copied = _read_record(bundle).copied
    texts = {}
    for card_id, content in offered.items():
        try:
            path = bundle.path(card_id)
        except NoSuchCardError:  # someone put a link in its place, which is an edit too
            continue
        live = _digest(path.read_bytes()) if path.is_file() else None
        if live == copied.get(card_id) and live != _digest(content):
            texts[card_id], live = content, _digest(content)
        if live == _digest(content) or card_id not in copied:
            copied[card_id] = _digest(content)
    journal.notice(bundle, texts)
    bundle.write_many(texts, log=f"**Update**: cards that ship with Opwright ({len(texts)}).")
    journal.add(((card_id, content, "Shipped with Opwright") for card_id, content in texts.items()), "process:opwright")
    record = msgspec.json.encode(_Record(_release(offered), copied))
    write_atomically(bundle.root / _RECORD, msgspec.json.format(record))


def _read_record(bundle: Bundle) -> _Record:
    path = bundle.root / _RECORD
    return msgspec.json.decode(path.read_bytes(), type=_Record) if path.exists() else _Record()


def _release(offered: dict[str, bytes]) -> str:
    return _digest(msgspec.msgpack.encode(offered))


def _digest(content: bytes) -> str:
    return sha256(content).hexdigest()
