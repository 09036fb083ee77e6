"""The archive's REST endpoints, under /api/v1/archive/."""

from django.urls import path

from webapp.archive import api

urlpatterns = [
    path("", api.tasks),
    path("import/", api.import_tasks),
    path("export/", api.export),
    path("<slug:id>/", api.task),
    path("<slug:id>/files/<path:path>", api.file),
    path("<slug:id>/launch/", api.launch),
    path("<slug:id>/withdraw/", api.withdraw),
    path("<slug:id>/reinstate/", api.reinstate),
]
