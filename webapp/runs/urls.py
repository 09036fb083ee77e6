"""The run pages, under /runs/."""

from django.urls import path

from webapp.runs.pages import launch, run, run_list

app_name = "runs"
urlpatterns = [
    path("", run_list.page, name="list"),
    path("new/", launch.page, name="launch"),
    path("<int:run_id>/", run.page, name="run"),
    path("<int:run_id>/progress/", run.progress, name="progress"),
    path("<int:run_id>/files/<path:name>", run.file, name="file"),
    path("<int:run_id>/logs/<int:phase>/", run.log, name="log"),
    path("<int:run_id>/download/", run.download, name="download"),
]
