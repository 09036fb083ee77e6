"""What becomes of a Markdown file that is handed in as a card."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

from django.utils.translation import gettext as _

from knowledge_base import cards, frontmatter, proposals
from knowledge_base.bundle import MAX_CARD_BYTES
from knowledge_base.errors import BrokenCardError
from knowledge_base.history import Change
from knowledge_base.ingest.redaction import redact
from knowledge_base.ingest.report import Item, Outcome
from knowledge_base.ingest.sources import RefusedError
from knowledge_base.journal import Journal, Revision, stored, version_of
from knowledge_base.learning import lessons
from knowledge_base.library import Library

# The reason that history gives, by which a later ingest knows that nobody has touched the card since.
INGESTED = "Ingested"

_FEW_CARDS = 500

# Keys by which a text would claim a review, Opwright's own authorship, or a say over another card.
_ORIGIN = ("generated", "evidence", "confidence")
_CLAIMS = (*proposals.TRUST_KEYS, "amends", "amends_version", *_ORIGIN)


class Step(NamedTuple):
    item: Item
    change: Change | None = None


class Documents:
    """Decides by each card's history, so that what a curator did since the last ingest stands."""

    def __init__(self, library: Library, expected: int, is_curator: bool, overwrite: bool) -> None:
        self._library = library
        self._is_curator = is_curator
        self._overwrite = overwrite
        self._revisions = _history_reader(Journal(library.folder), expected)

    def step(self, path: str, card_id: str, text: str) -> Step:
        card = cards.parse(card_id, text)
        current = stored(self._library.bundle, card_id)
        if not self._is_curator and current != text.encode():
            _check_id(card_id, is_new=current is None)
            text = checked(_as_submission(text, _fields(current)))
        outcome, cause = self._decide(card_id, text, current)
        if outcome == "proposed":
            return propose(self._library, path, card_id, text, cause)
        change = None if outcome == "unchanged" else Change(card_id, text, INGESTED)
        return Step(Item(path, outcome, card_id, cause or redact("; ".join(card.warnings))), change)

    def _decide(self, card_id: str, text: str, current: bytes | None) -> tuple[Outcome, str]:
        if current == text.encode():
            return "unchanged", ""
        revisions = self._revisions(card_id)
        ingested = next((revision for revision in revisions if revision.reason == INGESTED), None)
        if current is None:
            if revisions and not self._overwrite:
                return "unchanged", _("the card was deleted here, and stays deleted")
            return "added", ""
        is_untouched = ingested and ingested is revisions[0] and ingested.version == version_of(current)
        if self._overwrite or (self._is_curator and is_untouched):
            return "updated", ""
        if _is_retired(current):
            return "unchanged", _("the card was retired or rejected here, and stays so")
        if ingested and ingested.version == version_of(text.encode()):
            return "unchanged", _("the card was edited here since, and the edit stays")
        return "proposed", _("the card here was written or edited by someone else")


def _history_reader(journal: Journal, expected: int) -> Callable[[str], list[Revision]]:
    """A card's revisions, newest first. For many cards, one query for all is quicker than one for each."""
    if expected <= _FEW_CARDS:
        return journal.revisions
    by_card = defaultdict(list)
    for revision in journal.revisions():
        by_card[revision.card_id].append(revision)
    return by_card.__getitem__


def propose(library: Library, path: str, card_id: str, text: str, cause: str) -> Step:
    proposal_id = proposals.id_for(card_id, text)
    if proposals.was_proposed(library, card_id, text):
        return Step(Item(path, "unchanged", card_id, _("this change has been proposed before")))
    proposal = checked(proposals.as_proposal(library, card_id, text))
    return Step(Item(path, "proposed", proposal_id, cause), Change(proposal_id, proposal, "Proposed by an ingest"))


def _check_id(card_id: str, is_new: bool) -> None:
    if is_new and redact(card_id) != card_id:
        raise RefusedError(_("the path holds a secret or a private address; rename the file"))
    if is_new and card_id.startswith(f"{lessons.FOLDER}/"):
        raise RefusedError(_("%s/ is for the cards that runs write; choose another folder") % lessons.FOLDER)


def _as_submission(text: str, current: dict[str, Any]) -> str:
    """A draft that claims nothing for itself, and holds no secret. A change to a card may repeat that card's origin."""
    text = redact(text)
    fields, (source, body) = frontmatter.read(text)[0], frontmatter.split(text)
    repeated = [key for key in _ORIGIN if key in current and fields.get(key) == current[key]]
    claims = tuple(key for key in _CLAIMS if key not in repeated)
    draft = frontmatter.write(source, {"status": "draft"}, body, claims)
    left = frontmatter.read(draft)[0]
    # Opwright does not follow YAML's merge key, but a tool that reads an export would.
    if left.get("status") != "draft" or not left.keys().isdisjoint([*claims, "<<"]):
        raise RefusedError(_("the front matter could claim a review indirectly; write its keys out, without `<<`"))
    return draft


def checked(text: str) -> str:
    if len(text.encode()) > MAX_CARD_BYTES:
        raise RefusedError(_("the card would be larger than %s MiB") % (MAX_CARD_BYTES // 2**20))
    return text


def _is_retired(content: bytes) -> bool:
    try:
        return cards.parse("", content.decode()).status == "deprecated"
    except (BrokenCardError, UnicodeDecodeError):
        return False


def _fields(content: bytes | None) -> dict[str, Any]:
    try:
        return frontmatter.read((content or b"").decode())[0]
    except (BrokenCardError, UnicodeDecodeError):
        return {}
