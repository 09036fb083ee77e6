"""The review's form and its REST endpoints, beside those of the run."""

from django.urls import path

from webapp.reviews import api, views

app_name = "reviews"
urlpatterns = [
    path("runs/<int:run_id>/review/", views.review, name="review"),
    path("api/v1/runs/<int:id>/review/", api.Review.as_view()),
    path("api/v1/runs/<int:id>/comments/", api.Comments.as_view()),
]
