"""Asks an Opwright server what is known. It takes the verbs and options that CANNBot's agents are told to use."""

from __future__ import annotations

import argparse
import hashlib
import os
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any
from urllib.parse import quote

import opwright_client as server

# CANNBot keeps every lesson under runbooks/. Opwright's own are in these folders.
LESSON_FOLDERS = "runbooks,guides,learned,projects,techniques,traces,traps"
# CANNBot's kinds, as the types that its cards have.
TYPES = {
    "api": "api_reference",
    "example": "code_example",
    "operator": "operator_spec",
    "operator_optimization": "optimization_runbook",
}
WHOLE_CARD = 2**20


def preflight(options: Namespace) -> Any:
    task = server.read(options.file) if options.file else options.task
    found = server.post("preflight", task=task, budget=options.budget, k=options.k, **_filters(options))
    cards = [{"path": card.pop("id"), **card, "relevance": {"level": "strong"}} for card in found["cards"]]
    for card in cards:
        card["local_path"] = _saved(card["path"])
    answer = {
        "route": "search_first" if found["confident"] else "browse_first",
        "confident": found["confident"],
        "message": found["message"],
        "read_first": cards,
        "follow_candidates": [lead["id"] for lead in found["leads"]],
        "omitted": found["omitted"],
    }
    return _within(answer, options.budget)


def search(options: Namespace) -> Any:
    asked = {"q": options.query, "k": options.k, "offset": options.offset, "status": _status(options)}
    found = server.get("search", **asked, **_filters(options))
    for hit in found["results"]:
        hit["path"] = hit.pop("id")
        del hit["highlights"], hit["title_highlights"]
    return found


def get(options: Namespace) -> str:
    part = {"section": options.section, "max_chars": options.max_chars, "offset": options.offset}
    return "\n\n".join(_shown(server.get(f"cards/{_quoted(card_id)}", **part)) for card_id in options.ids)


def neighbors(options: Namespace) -> Any:
    found = server.get(f"neighbors/{_quoted(options.id)}", k=options.k)
    return {"source": found["id"], "neighbors": [{"path": card.pop("id"), **card} for card in found["neighbors"]]}


def grep(options: Namespace) -> Any:
    found = server.get("grep", pattern=options.pattern, literal=options.literal, k=options.k, **_filters(options))
    matches = [
        {"path": card["id"], "status": card["status"], "line": line["number"], "snippet": line["text"]}
        for card in found["results"]
        for line in card["lines"]
    ]
    return {"total": found["total"], "complete": found["complete"], "matches": matches}


def discover(options: Namespace) -> Any:
    return {"knowledge_root": server.address(), **server.get("discover", k=options.k, **_filters(options))}


def build(options: Namespace) -> Any:
    held = server.get("discover", k=1)
    return {"message": "The server keeps its own index.", "cards": held["cards"], "unreadable": held["unreadable"]}


def feedback(options: Namespace) -> Any:
    return server.post("feedback", id=options.id, helped=options.helped, note=options.note)


def _filters(options: Namespace) -> dict[str, Any]:
    return {
        "type": TYPES.get(options.type, options.type),
        "tag": ",".join(options.tag),
        "platform": options.platform,
        "cann_version": options.cann_version,
        "scope": LESSON_FOLDERS if options.scope.strip("/") == "runbooks" else options.scope,
    }


def _status(options: Namespace) -> str:
    return {"all": "", "active": "", "verified": "stable", "stub": "draft"}.get(options.status, options.status)


def _quoted(card_id: str) -> str:
    return quote(card_id.removeprefix("/"), errors="replace")


def _shown(card: dict[str, Any]) -> str:
    head = f"[{card['id']}: {card['status']}, {card['trust']}]"
    if card["disputes"]:
        head += f" Disputed: {' '.join(card['disputes'])}"
    if card["replaced_by"]:
        head += f" Retired. Read {card['replaced_by']} instead."
    rest = f"\n[Cut. The rest: --offset {card['next_offset']}]" if card["next_offset"] else ""
    return f"{head}\n{card['text']}{rest}"


def _saved(card_id: str) -> str | None:
    """A fresh copy of the card, for an agent that reads `local_path`. None where the agent may not write."""
    text = server.get(f"cards/{_quoted(card_id)}", max_chars=WHOLE_CARD)["text"]
    name = hashlib.sha256(f"{server.address()}/{card_id}".encode()).hexdigest()[:12]
    path = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "opwright-cards" / f"{name}.md"
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.write_bytes(text.encode())
    except OSError:
        return None
    return str(path)


def _within(answer: dict[str, Any], budget: int) -> dict[str, Any]:
    """The keys that CANNBot expects take room that the server did not count."""
    cards = answer["read_first"]
    while len(server.encoded(answer)) > budget and (cards or answer["follow_candidates"]):
        longest = max(cards, key=lambda card: len(card["fix"]), default=None)
        if longest and longest["fix"]:
            longest.update(fix=longest["fix"][:-20], cut=True)
        else:
            answer["omitted"] += bool(cards)
            (cards or answer["follow_candidates"]).pop()
    return answer


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--knowledge-root", help="has no effect: the cards are on the server")
    verbs = parser.add_subparsers(dest="verb", required=True)

    def add(run: Any, *aliases: str, filtered: bool = False, ignored: tuple[str, ...] = ()) -> Any:
        verb = verbs.add_parser(run.__name__, aliases=aliases)
        verb.set_defaults(run=run)
        verb.add_argument("-k", "--limit", dest="k", type=int)
        for flag in ("--brief", "--json", "--with-related"):
            verb.add_argument(flag, action="store_true", help=argparse.SUPPRESS)
        for flag in ("--knowledge-root", *ignored):  # these tune CANNBot's own engine
            verb.add_argument(flag, dest="ignored", help=argparse.SUPPRESS)
        if filtered:
            verb.add_argument("--scope", "--dir", default="", help="a folder")
            verb.add_argument("--type", "--kind", default="")
            verb.add_argument("--tag", "--tags", action="append", default=[])
            verb.add_argument("--platform")
            verb.add_argument("--cann-version")
        return verb

    verb = add(preflight, filtered=True, ignored=("--max-queries", "--grep-k"))
    given = verb.add_mutually_exclusive_group(required=True)
    given.add_argument("--task", help="the task or the error, in words")
    given.add_argument("--file", help="a log or a model.py; - is standard input")
    verb.add_argument("--budget", type=int, default=4096, help="the most bytes to print")
    verb = add(search, "pipeline", filtered=True, ignored=("--recall", "--rerank"))
    verb.add_argument("--query", default="")
    verb.add_argument("--offset", type=int)
    verb.add_argument("--status", default="")
    verb = add(get, ignored=("--neighbor-limit",))
    verb.add_argument("ids", nargs="+")
    verb.add_argument("--section")
    verb.add_argument("--max-chars", type=int)
    verb.add_argument("--offset", type=int)
    add(neighbors, "related", ignored=("--hops",)).add_argument("id")
    verb = add(grep, filtered=True)
    verb.add_argument("pattern")
    verb.add_argument("--literal", action="store_true")
    add(discover, "overview", "browse", filtered=True, ignored=("--task", "--query", "--groups", "--per-group"))
    add(build, "verify", ignored=("--level",))
    verb = add(feedback)
    verb.add_argument("id")
    verb.add_argument("--note")
    given = verb.add_mutually_exclusive_group(required=True)
    given.add_argument("--helped", action="store_true")
    given.add_argument("--did-not-help", action="store_true")
    return parser


if __name__ == "__main__":
    arguments = _parser().parse_args()
    sys.stdout.buffer.write(server.encoded(arguments.run(arguments)))
