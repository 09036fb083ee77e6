"""A card's page, and its readers' reports of whether it helped."""

import html
import re
from datetime import datetime

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.html import strip_tags
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST, require_safe

from knowledge_base import frontmatter, usage, verbs
from knowledge_base.access import Role, needs
from knowledge_base.curation.insights import use_of
from knowledge_base.errors import BrokenCardError, CardError, NoSuchCardError, QueryError
from knowledge_base.library import live_library
from knowledge_base.neighbors import Around
from knowledge_base.pages import picture
from knowledge_base.parameters import parse
from knowledge_base.reading import replacement_id
from knowledge_base.rendering import page_link, render_card

_RENDERED_HEADING = re.compile(r'<h([1-3]) id="([^"]*)">(.*?)</h\1>')


@require_safe
def card(request: HttpRequest, card_id: str) -> HttpResponse:
    library = live_library()
    try:
        found = library.get(card_id)
    except NoSuchCardError as error:
        raise Http404(str(error)) from error
    except BrokenCardError as error:
        return render(request, "cards/broken.html", {"card_id": card_id, "error": error}, status=422)
    if "reported" not in request.GET:
        usage.used([found.id], "page")
    body = render_card(found)
    entries = library.snapshot().entries.values()
    context = {
        "card": found,
        "body": body,
        "outline": _outline(body),
        "replacement": replacement_id(library, found),
        "changed": datetime.fromisoformat(found.generated_at) if found.generated_at else None,
        "front_matter": frontmatter.split(found.text)[0],
        "sources": [(source.title, _source_url(found.id, source.resource)) for source in found.sources],
        "proposals": [entry.id for entry in entries if entry.amends == found.id and entry.status == "draft"],
        "picture": picture.draw(found.title, verbs.neighbors(Around(found.id), caller(request)).neighbors),
        "use": use_of(found.id),
    }
    return render(request, "cards/card.html", context)


@needs(Role.ENGINEER)
@require_POST
def feedback(request: HttpRequest) -> HttpResponse:
    try:
        recorded = verbs.feedback(parse(verbs.Feedback, request.POST.dict()), caller(request))
    except (CardError, QueryError) as error:
        return render(request, "error.html", {"title": _("Not recorded"), "detail": error}, status=400)
    return redirect(reverse("cards:card", args=[recorded.id], query={"reported": 1}, fragment="card-use"))


def caller(request: HttpRequest) -> verbs.Caller:
    return verbs.Caller("page", request.user.get_username())


def _outline(body: str) -> list[tuple[str, str, str]]:
    """Each heading's level, anchor and text. The card's own HTML is escaped, so only real headings match."""
    found = _RENDERED_HEADING.findall(body)
    return [(level, html.unescape(anchor), html.unescape(strip_tags(title))) for level, anchor, title in found]


def _source_url(card_id: str, resource: str) -> str:
    """Empty for a source that is only described."""
    url = page_link(card_id, resource)
    return url if url != resource or url.startswith(("https://", "http://")) else ""
