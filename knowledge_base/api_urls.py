"""The addresses of the REST endpoints for cards."""

from django.urls import path

from knowledge_base import api
from knowledge_base.export.views import export_api
from knowledge_base.ingest.api import ingest_files

urlpatterns = [
    path("search/", api.search),
    path("preflight/", api.preflight),
    path("cards/<path:card_id>/", api.card),
    path("neighbors/<path:card_id>/", api.neighbors),
    path("grep/", api.grep),
    path("discover/", api.discover),
    path("feedback/", api.feedback),
    path("skills/", api.skills),
    path("ingest/", ingest_files),
    path("export/", export_api),
]
