"""Every address that the server answers."""

from django.contrib.auth.views import LoginView, LogoutView
from django.urls import include, path
from django.views.generic import RedirectView
from drf_spectacular.views import SpectacularJSONAPIView

from webapp import errors, views

urlpatterns = [
    path("", RedirectView.as_view(pattern_name="runs:list")),
    path("healthz", views.health),
    path("sign-in/", LoginView.as_view(redirect_authenticated_user=True), name="sign-in"),
    path("sign-out/", LogoutView.as_view(), name="sign-out"),
    path("runs/", include("webapp.runs.urls")),
    path("cards/", include("knowledge_base.urls")),
    path("api/v1/schema/", SpectacularJSONAPIView.as_view(), name="schema"),
    path("api/v1/runs/", include("webapp.runs.api_urls")),
    path("api/v1/knowledge/", include("knowledge_base.api_urls")),
]

handler400 = errors.bad_request
handler404 = errors.not_found
handler500 = errors.server_error
