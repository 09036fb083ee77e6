"""The addresses of the REST endpoints for cards."""

from django.urls import path

from knowledge_base import api

urlpatterns = [
    path("search/", api.search),
    path("cards/<path:card_id>/", api.card),
]
