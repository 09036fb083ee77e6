"""The curation pages. All of them are for curators alone."""

from collections.abc import Callable

from django.http import HttpResponse
from django.urls import URLPattern, path

from knowledge_base.access import Role, needs
from knowledge_base.curation.pages import editor, reports, review, revisions


def _curators_path(route: str, view: Callable[..., HttpResponse], name: str) -> URLPattern:
    return path(route, needs(Role.CURATOR)(view), name=name)


app_name = "curation"
urlpatterns = [
    _curators_path("", review.queue, "queue"),
    _curators_path("decide/", review.decide, "decide"),
    _curators_path("suggest/", review.suggest, "suggest"),
    _curators_path("queued/<path:card_id>/", review.queued, "queued"),
    _curators_path("review/<path:card_id>/", review.card, "review"),
    _curators_path("merge/<path:card_id>/", editor.merge, "merge"),
    _curators_path("new/", editor.new, "new"),
    _curators_path("edit/<path:card_id>/", editor.edit, "edit"),
    _curators_path("preview/", editor.preview, "preview"),
    _curators_path("history/", revisions.recent, "changes"),
    _curators_path("history/<path:card_id>/", revisions.of_card, "history"),
    _curators_path("revert/<path:card_id>/", revisions.revert, "revert"),
    _curators_path("lint/", reports.lint, "lint"),
    _curators_path("unanswered/", reports.unanswered, "unanswered"),
    _curators_path("use/", reports.use, "use"),
    _curators_path("glossary/", reports.glossary, "glossary"),
]
