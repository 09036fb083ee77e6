"""The addresses of the REST endpoints for cards."""

from django.urls import path

from knowledge_base import api

urlpatterns = [
    path("search/", api.search),
    path("preflight/", api.preflight),
    path("cards/<path:card_id>/", api.card),
    path("neighbors/<path:card_id>/", api.neighbors),
    path("grep/", api.grep),
    path("discover/", api.discover),
    path("feedback/", api.feedback),
    path("skills/", api.skills),
]
