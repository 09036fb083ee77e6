"""The batch pages and their REST endpoints."""

from django.urls import path

from webapp.batches import api, views

app_name = "batches"
urlpatterns = [
    path("batches/", views.batch_list, name="list"),
    path("batches/new/", views.launch, name="launch"),
    path("batches/<int:batch_id>/", views.batch, name="batch"),
    path("batches/<int:batch_id>/summary.csv", views.report, {"suffix": "csv"}, name="csv"),
    path("batches/<int:batch_id>/summary.md", views.report, {"suffix": "md"}, name="markdown"),
    path("batches/<int:batch_id>/cancel/", views.cancel, name="cancel"),
    path("batches/<int:batch_id>/resume/", views.resume, name="resume"),
    path("api/v1/batches/", api.Batches.as_view()),
    path("api/v1/batches/<int:id>/", api.batch),
    path("api/v1/batches/<int:id>/summary.csv", api.as_csv),
    path("api/v1/batches/<int:id>/summary.md", api.as_markdown),
    path("api/v1/batches/<int:id>/cancel/", api.cancel),
    path("api/v1/batches/<int:id>/resume/", api.resume),
]
