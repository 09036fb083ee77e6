"""The pages that look through the cards: search, preflight, grep and the overview."""

from collections.abc import Callable
from functools import partial
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.html import escape, format_html
from django.utils.safestring import SafeString, mark_safe
from django.utils.translation import gettext as _
from django.views.decorators.http import require_http_methods, require_safe

from knowledge_base import agents, verbs
from knowledge_base.access import Role, needs
from knowledge_base.briefing import Task
from knowledge_base.discovery import Survey
from knowledge_base.errors import QueryError
from knowledge_base.filters import Filters
from knowledge_base.grep import Pattern
from knowledge_base.library import live_library, problems
from knowledge_base.pages.card import caller
from knowledge_base.parameters import parse
from knowledge_base.rendering import page_link, render_markdown
from knowledge_base.search import Query
from knowledge_base.snippets import Span

Context = dict[str, Any]

_PAGE_SIZE = 20
_CHOICES_SHOWN = 200


@require_safe
def search(request: HttpRequest) -> HttpResponse:
    return _page(request, "search", _search_results)


@needs(Role.READER)
@require_http_methods(["GET", "HEAD", "POST"])
def preflight(request: HttpRequest) -> HttpResponse:
    return _page(request, "preflight", _preflight_results)


@require_safe
def grep(request: HttpRequest) -> HttpResponse:
    return _page(request, "grep", _grep_results)


@require_safe
def overview(request: HttpRequest) -> HttpResponse:
    holdings = verbs.discover(Survey(), caller(request))
    groups = [
        (_("Folders"), "scope", holdings.folders),
        (_("Types"), "type", holdings.types),
        (_("Tags"), "tag", holdings.tags),
        (_("Status"), "status", holdings.statuses),
        (_("Trust"), "", holdings.trust),
        (_("Platforms"), "platform", holdings.platforms),
        (_("CANN versions"), "cann_version", holdings.cann_versions),
    ]
    shown = [(title, name, list(counts.items()), max(counts.values())) for title, name, counts in groups if counts]
    return render(request, "cards/overview.html", {"holdings": holdings, "groups": shown})


@require_safe
def connect(request: HttpRequest) -> HttpResponse:
    url = request.build_absolute_uri("/").rstrip("/")
    settings = [(agent, agent.settings(url)) for agent in agents.AGENTS.values()]
    return render(request, "cards/agents.html", {"url": url, "settings": settings})


def _page(request: HttpRequest, name: str, results: Callable[[dict[str, Any], verbs.Caller], Context]) -> HttpResponse:
    """A form with filters above its results. htmx asks for the results alone."""
    given = (request.POST or request.GET).dict()
    try:
        context, status = results(given, caller(request)), 200
    except QueryError as error:
        context, status = {"error": error}, 400
    context |= {"given": given, "results_template": f"cards/{name}_results.html"}
    if request.headers.get("HX-Target") == "results":
        return render(request, "cards/results.html", context)  # htmx does not show a response with an error status
    return render(request, f"cards/{name}.html", context | _menus(request, given), status=status)


def _search_results(given: dict[str, Any], who: verbs.Caller) -> Context:
    query = parse(Query, {"k": _PAGE_SIZE, **given})
    found = verbs.search(query, who)
    hits = [
        (hit, marked(hit.title, hit.title_highlights), marked(hit.snippet, hit.highlights)) for hit in found.results
    ]
    return {"query": query, "found": found, "hits": hits} | _paging(query, len(hits))


def _preflight_results(given: dict[str, Any], who: verbs.Caller) -> Context:
    if "task" not in given:
        return {}
    briefing = verbs.preflight(parse(Task, given), who)
    cards = [(card, render_markdown(card.fix, link=partial(page_link, card.id))) for card in briefing.cards]
    return {"briefing": briefing, "cards": cards}


def _grep_results(given: dict[str, Any], who: verbs.Caller) -> Context:
    if not given.get("pattern"):
        return {}
    query = parse(Pattern, {"k": _PAGE_SIZE, **given})
    found = verbs.grep(query, who)
    hits = [(hit, [(line.number, marked(line.text, [line.highlight])) for line in hit.lines]) for hit in found.results]
    return {"query": query, "found": found, "hits": hits} | _paging(query, len(hits))


def _paging(query: Query | Pattern, shown: int) -> Context:
    return {"end": query.offset + shown, "previous": max(query.offset - query.k, 0)}


def _menus(request: HttpRequest, given: dict[str, Any]) -> Context:
    holdings = verbs.discover(Survey(_CHOICES_SHOWN), caller(request))
    menus = {
        "type": (_("Type"), holdings.types),
        "tag": (_("Tag"), holdings.tags),
        "platform": (_("Platform"), holdings.platforms),
        "cann_version": (_("CANN version"), holdings.cann_versions),
        "scope": (_("Folder"), holdings.folders),
    }
    chosen = {name: given.get(name, "") for name in Filters.__struct_fields__}
    return {
        "menus": [
            (name, label, sorted({chosen[name], *values} - {""}), chosen[name])
            for name, (label, values) in menus.items()
        ],
        "problems": problems(live_library().snapshot()) if holdings.unreadable else [],
    }


def marked(text: str, spans: list[Span]) -> SafeString:
    html, position = "", 0
    for start, end in spans:
        html += format_html("{}<mark>{}</mark>", text[position:start], text[start:end])
        position = end
    return mark_safe(html + escape(text[position:]))
