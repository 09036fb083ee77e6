"""The run pages, under /runs/."""

from django.urls import path
from django.views.generic import TemplateView

app_name = "runs"
urlpatterns = [
    path("", TemplateView.as_view(template_name="base.html"), name="list"),
    path("new/", TemplateView.as_view(template_name="base.html"), name="launch"),
]
