"""Every address that the server answers."""

from django.contrib.auth.views import LoginView, LogoutView
from django.urls import include, path
from drf_spectacular.views import SpectacularJSONAPIView

from webapp import views

api = [
    path("schema/", SpectacularJSONAPIView.as_view(), name="schema"),
    path("knowledge/", include("knowledge_base.api_urls")),
]

urlpatterns = [
    path("healthz", views.health),
    path("sign-in/", LoginView.as_view(redirect_authenticated_user=True), name="sign-in"),
    path("sign-out/", LogoutView.as_view(), name="sign-out"),
    path("runs/", include("webapp.runs.urls")),
    path("cards/", include("knowledge_base.urls")),
    path("api/v1/", include(api)),
]
