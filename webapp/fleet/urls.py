"""The fleet's page and REST endpoint. The workers' own endpoints are in endpoints.py."""

from django.urls import path

from webapp.fleet import views

app_name = "fleet"
urlpatterns = [
    path("fleet/", views.page, name="fleet"),
    path("api/v1/fleet/", views.document),
]
