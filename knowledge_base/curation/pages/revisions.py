"""History: the latest changes to all cards, one card's revisions with their diffs, and reverting."""

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST, require_safe

from knowledge_base import access, history
from knowledge_base.curation import diffs, editing
from knowledge_base.errors import CardError
from knowledge_base.journal import ABSENT, Journal
from knowledge_base.library import live_library

_CHANGES_A_PAGE = 50
_DIFFS_A_PAGE = 10


@require_safe
def recent(request: HttpRequest) -> HttpResponse:
    library = live_library()
    library.snapshot()  # which records edits made on disk
    before = request.GET.get("before", "")[:18]
    found = Journal(library.folder).revisions(
        before=int(before) if before.isdecimal() else 0, limit=_CHANGES_A_PAGE + 1
    )
    older = found[-2].number if len(found) > _CHANGES_A_PAGE else None
    return render(request, "curation/changes.html", {"revisions": found[:_CHANGES_A_PAGE], "older": older})


@require_safe
def of_card(request: HttpRequest, card_id: str) -> HttpResponse:
    library = live_library()
    library.snapshot()
    journal = Journal(library.folder)
    revisions = journal.revisions(card_id)
    if not revisions:
        raise Http404(_("There is no history of %s.") % card_id)
    earlier_versions = [*(revision.version for revision in revisions[1:]), ABSENT]
    page = Paginator(list(zip(revisions, earlier_versions, strict=True)), _DIFFS_A_PAGE).get_page(
        request.GET.get("page")
    )

    def text(version: str) -> str:
        return editing.text_of(journal.content(card_id, version))

    context = {
        "card_id": card_id,
        "version": history.version(library, card_id),
        "page": page,
        "steps": [
            (revision, earlier, diffs.hunks(text(earlier), text(revision.version))) for revision, earlier in page
        ],
    }
    return render(request, "curation/history.html", context)


@require_POST
def revert(request: HttpRequest, card_id: str) -> HttpResponse:
    wanted, seen = request.POST.get("to", ""), request.POST.get("version", "")
    try:
        editing.revert(live_library(), card_id, wanted, seen, access.actor_of(request.user))
        messages.success(request, _("Reverted %s.") % card_id)
    except CardError as error:
        messages.error(request, _("Nothing was reverted. %s") % error)
    return redirect("curation:history", card_id)
