"""The archive's pages, under /archive/."""

from django.urls import path

from webapp.archive import pages

app_name = "archive"
urlpatterns = [
    path("", pages.task_list, name="list"),
    path("import/", pages.import_form, name="import"),
    path("export/", pages.export, name="export"),
    path("<slug:task_id>/", pages.task, name="task"),
    path("<slug:task_id>/files/<path:name>", pages.file, name="file"),
    path("<slug:task_id>/perfetto/<str:case>/", pages.perfetto, name="perfetto"),
    path("<slug:task_id>/launch/", pages.launch, name="launch"),
    path("<slug:task_id>/withdraw/", pages.withdraw, name="withdraw"),
    path("<slug:task_id>/reinstate/", pages.reinstate, name="reinstate"),
]
