"""The project's own Django app."""

from importlib import import_module

from django.apps import AppConfig


class WebappConfig(AppConfig):
    name = "webapp"

    def ready(self) -> None:
        import_module("webapp.checks")
