"""The REST endpoints for cards."""

from django.urls import URLPattern

urlpatterns: list[URLPattern] = []
