"""The editor, for a new card, an edit or a merge. A refusal shows it again with the curator's text."""

from collections.abc import Callable
from typing import Any

from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_http_methods, require_POST

from knowledge_base import access, history, lint
from knowledge_base.curation import claims, decisions, diffs, editing, merging, queue, starters
from knowledge_base.errors import CardError
from knowledge_base.journal import ABSENT, Journal
from knowledge_base.library import live_library
from knowledge_base.rendering import render_card

_form = require_http_methods(["GET", "HEAD", "POST"])


@_form
def new(request: HttpRequest) -> HttpResponse:
    if request.method != "POST":
        card_id, text = starters.starter(request.GET.get("title", ""), "glossary" in request.GET)
        return _show(request, card_id, text, ABSENT, is_new=True)
    card_id = request.POST.get("card_id", "").strip().removeprefix("/").removesuffix(".md")
    try:
        editing.save(live_library(), card_id, _typed(request), ABSENT, access.actor_of(request.user), _reason(request))
    except CardError as error:
        return _show(request, card_id, _typed(request), ABSENT, status=400, is_new=True, error=error)
    return _saved(request, card_id)


@_form
def edit(request: HttpRequest, card_id: str) -> HttpResponse:
    library, actor = live_library(), access.actor_of(request.user)
    if request.method == "POST":
        return _save(
            request, card_id, lambda text, seen: editing.save(library, card_id, text, seen, actor, _reason(request))
        )
    text, version = editing.opened(library, card_id)
    if version == ABSENT:
        raise Http404(_("There is no card %s.") % card_id)
    return _show(request, card_id, text, version, is_lossy="\ufffd" in text)


@_form
def merge(request: HttpRequest, card_id: str) -> HttpResponse:
    """Edit the card named by `other`, with this one already merged into it."""
    library = live_library()
    order = decisions.Order(library, access.actor_of(request.user), other=request.GET.get("other", "").strip())
    if request.method == "POST":
        source = decisions.Seen(card_id, request.POST.get("source_version", ""))
        order = decisions.Order(library, order.actor, other=request.POST.get("card_id", ""))
        return _save(
            request, order.other, lambda text, seen: decisions.merge_as_edited(order, source, seen, text), source=source
        )
    try:
        item = queue.item(library, card_id)
        target_id = decisions.successor(order, item.card).id
        version = history.version(library, target_id)
        text = merging.merged(library, library.bundle.read(target_id), item.card)
    except CardError as error:
        messages.error(request, str(error))
        return redirect("curation:review", card_id)
    return _show(request, target_id, text, version, source=item.seen)


@require_POST
def preview(request: HttpRequest) -> HttpResponse:
    return render(request, "curation/preview.html", _preview(request.POST.get("card_id", ""), _typed(request)))


def _save(request: HttpRequest, card_id: str, write: Callable[[str, str], None], **context: Any) -> HttpResponse:
    text, seen = _typed(request), request.POST.get("overwrite", request.POST.get("version", ""))
    try:
        write(text, seen)
    except history.ConflictError as error:
        return _conflict(request, card_id, text, seen, error=error, **context)
    except CardError as error:
        return _show(request, card_id, text, seen, status=400, error=error, **context)
    return _saved(request, card_id)


def _conflict(request: HttpRequest, card_id: str, text: str, seen: str, **context: Any) -> HttpResponse:
    """The form still names the old version, so sending it again is refused again unless the curator chooses."""
    library = live_library()
    journal = Journal(library.folder)
    current, version = editing.opened(library, card_id)
    if version != seen:
        base = editing.text_of(journal.content(card_id, seen))
        context["conflict"] = {
            "version": version,
            "revision": next((each for each in journal.revisions(card_id, limit=1) if each.version == version), None),
            "theirs": diffs.hunks(base, current),
            "difference": diffs.hunks(current, text),
        }
        if "combine" in request.POST and current:
            del context["conflict"], context["error"]
            return _show(request, card_id, diffs.combine(base, current, text)[0], version, is_combined=True, **context)
    return _show(request, card_id, text, seen, status=409, **context)


def _show(
    request: HttpRequest, card_id: str, text: str, version: str, status: int = 200, **context: Any
) -> HttpResponse:
    context |= {"card_id": card_id, "text": text, "version": version, **_preview(card_id, text)}
    return render(request, "curation/editor.html", context, status=status)


def _preview(card_id: str, text: str) -> dict[str, Any]:
    library = live_library()
    try:
        saved = claims.without_outdated(library, card_id, text)
        card = editing.checked(library.bundle, card_id, saved)
    except CardError as error:
        return {"problem": error}
    return {"card": card, "body": render_card(card), "remarks": lint.of_card(card), "loses_checks": saved != text}


def _saved(request: HttpRequest, card_id: str) -> HttpResponse:
    messages.success(request, _("Saved %s.") % card_id)
    return redirect("curation:review", card_id)


def _typed(request: HttpRequest) -> str:
    return editing.with_unix_lines(request.POST.get("text", ""))


def _reason(request: HttpRequest) -> str:
    return " ".join(request.POST.get("reason", "").split())[: decisions.MAX_REASON_CHARACTERS]
