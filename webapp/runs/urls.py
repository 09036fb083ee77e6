"""The run pages, under /runs/."""

from django.urls import path

from webapp.runs.pages import attempt, compare, kernel, launch, rerun, run, run_list

app_name = "runs"
urlpatterns = [
    path("", run_list.page, name="list"),
    path("new/", launch.page, name="launch"),
    path("compare/", compare.pick, name="pick"),
    path("<int:run_id>/", run.page, name="run"),
    path("<int:run_id>/progress/", run.progress, name="progress"),
    path("<int:run_id>/files/<path:name>", run.file, name="file"),
    path("<int:run_id>/logs/<int:phase>/", run.log, name="log"),
    path("<int:run_id>/download/", run.download, name="download"),
    path("<int:run_id>/perfetto/<str:case>/", run.perfetto, name="perfetto"),
    path("<int:run_id>/cancel/", run.cancel, name="cancel"),
    path("<int:run_id>/resume/", run.resume, name="resume"),
    path("<int:run_id>/finish/", run.finish, name="finish"),
    path("<int:run_id>/ask-llm/", run.ask_llm, name="ask_llm"),
    path("<int:run_id>/kernel/", kernel.page, name="kernel"),
    path("<int:run_id>/attempts/<int:number>/", attempt.page, name="attempt"),
    path("<int:run_id>/attempts/<int:number>/files/<path:name>", attempt.file, name="attempt_file"),
    path("<int:run_id>/rerun/", rerun.page, name="rerun"),
    path("<int:run_id>/compare/<int:other_id>/", compare.page, name="compare"),
    path("<int:run_id>/compare/<int:other_id>/files/<path:name>", compare.diff, name="diff"),
]
