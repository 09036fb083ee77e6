"""The card pages."""

from django.urls import path

from knowledge_base import views

app_name = "cards"
urlpatterns = [
    path("", views.search, name="search"),
    path("<path:card_id>/", views.card, name="card"),
]
