"""The REST endpoints for outside authors, under /api/v1/."""

from django.urls import path

from webapp.candidates import api

urlpatterns = [
    path("guide/<slug:topic>/", api.guide),
    path("runs/<int:id>/brief/", api.brief),
    path("runs/<int:id>/attempts/", api.Attempts.as_view()),
    path("runs/<int:id>/attempts/<int:number>/", api.attempt),
    path("runs/<int:id>/attempts/<int:number>/files/", api.file_list),
    path("runs/<int:id>/attempts/<int:number>/files/<path:path>", api.file),
    path("runs/<int:id>/finish/", api.finish),
]
