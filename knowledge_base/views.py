"""The card pages."""

import posixpath
from collections import Counter
from collections.abc import Iterable
from datetime import datetime
from functools import partial
from typing import Any
from urllib.parse import unquote

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils.html import escape, format_html
from django.utils.safestring import SafeString, mark_safe
from django.views.decorators.http import require_safe

from knowledge_base import frontmatter, sections, snippets
from knowledge_base import search as searching
from knowledge_base.cards import Card
from knowledge_base.errors import BrokenCardError, NoSuchCardError, QueryError
from knowledge_base.library import Library, live_library, problems
from knowledge_base.rendering import render_markdown

_PAGE_SIZE = 20
_CHOICES_SHOWN = 40


@require_safe
def search(request: HttpRequest) -> HttpResponse:
    library = live_library()
    is_live = request.headers.get("HX-Target") == "results"
    template = "cards/results.html" if is_live else "cards/search.html"
    try:
        query = searching.parse_query({"k": _PAGE_SIZE, **request.GET.dict()})
    except QueryError as error:
        # htmx does not show a response that has an error status.
        return render(request, template, {"error": error}, status=200 if is_live else 400)
    return render(request, template, _results(library, query) | ({} if is_live else _filters(library, query)))


@require_safe
def card(request: HttpRequest, card_id: str) -> HttpResponse:
    library = live_library()
    try:
        found = library.get(card_id)
    except NoSuchCardError as error:
        raise Http404 from error
    except BrokenCardError as error:
        return render(request, "cards/broken.html", {"card_id": card_id, "error": error}, status=422)
    entries = library.snapshot().entries.values()
    context = {
        "card": found,
        "body": render_markdown(_without_title(found), link=partial(_link_from, found.id)),
        "changed": _time(found.generated_at),
        "front_matter": frontmatter.split(found.text)[0],
        "sources": [(source.title, _source_url(found.id, source.resource)) for source in found.sources],
        "proposals": [entry.id for entry in entries if entry.amends == found.id and entry.status == "draft"],
    }
    return render(request, "cards/card.html", context)


def _results(library: Library, query: searching.Query) -> dict[str, Any]:
    found = searching.search(library, query)
    pattern = snippets.Pattern([(1.0, query.q.split())])
    end = query.offset + len(found.results)
    return {
        "query": query,
        "found": found,
        "hits": [
            (hit, _marked(hit.title, snippets.highlights(hit.title, pattern)), _marked(hit.snippet, hit.highlights))
            for hit in found.results
        ],
        "end": end,
        "previous": max(query.offset - query.k, 0),
    }


def _filters(library: Library, query: searching.Query) -> dict[str, Any]:
    snapshot = library.snapshot()
    entries = [entry for entry in snapshot.entries.values() if entry.in_use]
    return {
        "types": _choices((entry.type for entry in entries), query.type),
        "tags": _choices((tag for entry in entries for tag in entry.tags), query.tag),
        "problems": problems(snapshot),
    }


def _choices(values: Iterable[str], chosen: str) -> list[str]:
    return sorted({chosen, *(value for value, _ in Counter(values).most_common(_CHOICES_SHOWN))} - {""})


def _marked(text: str, spans: list[snippets.Span]) -> SafeString:
    html, position = "", 0
    for start, end in spans:
        html += format_html("{}<mark>{}</mark>", text[position:start], text[start:end])
        position = end
    return mark_safe(html + escape(text[position:]))


def _time(text: str) -> datetime | None:
    try:
        return datetime.fromisoformat(text)
    except ValueError:  # the page then shows it as it was typed
        return None


def _without_title(card: Card) -> str:
    first = next(sections.headings(card.body), None)
    if first and first.title == card.title and not card.body[: first.start].strip():
        return card.body[first.end :]
    return card.body


def _link_from(card_id: str, target: str) -> str:
    """A link to another card's file, relative or from the bundle's root, becomes a link to its page."""
    path, mark, fragment = target.partition("#")
    if not path.endswith(".md") or ":" in path or path.startswith("//"):
        return target
    resolved = posixpath.normpath(posixpath.join("/", posixpath.dirname(card_id), unquote(path)))
    other = resolved.lstrip("/").removesuffix(".md")
    if posixpath.basename(other) in ("", "index", "log") or not other.isprintable():
        return reverse("cards:search")
    return reverse("cards:card", args=[other]) + mark + fragment


def _source_url(card_id: str, resource: str) -> str:
    """Empty for a source that is only described."""
    url = _link_from(card_id, resource)
    return url if url != resource or url.startswith(("https://", "http://")) else ""
