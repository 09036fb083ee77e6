"""The card pages. Any path can be a card's id, so the other pages have a prefix of their own."""

from django.urls import path

from knowledge_base.pages import card, finding

app_name = "cards"
urlpatterns = [
    path("cards/", finding.search, name="search"),
    path("cards/<path:card_id>/", card.card, name="card"),
    path("knowledge/feedback/", card.feedback, name="feedback"),
    path("knowledge/preflight/", finding.preflight, name="preflight"),
    path("knowledge/grep/", finding.grep, name="grep"),
    path("knowledge/overview/", finding.overview, name="overview"),
    path("knowledge/agents/", finding.connect, name="agents"),
]
