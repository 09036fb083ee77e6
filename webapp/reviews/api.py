"""A run's review and comments over REST."""

import msgspec
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import OpenApiParameter
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from knowledge_base.access import Role, needs
from knowledge_base.openapi import schema_of
from webapp.reviews import documents, reviewing
from webapp.reviews.serializers import CommentSerializer, DecisionSerializer
from webapp.runs.api import Pages, operation
from webapp.runs.models import Run


@needs(Role.READER, write=Role.ENGINEER)
class Review(APIView):
    @operation("get_run_review", {200: schema_of(documents.Review)}, tag="review")
    def get(self, request: Request, id: int) -> Response:
        """Where a run's review stands, and every decision so far."""
        return Response(msgspec.to_builtins(documents.review(get_object_or_404(Run, pk=id).pk)))

    @operation("decide_run", {200: schema_of(documents.Review)}, tag="review", request=DecisionSerializer)
    def post(self, request: Request, id: int) -> Response:
        """Accept a run into the archive, reject it, or reopen its review. The standing decision is not repeated."""
        reviewing.decide(get_object_or_404(Run, pk=id), request.user, **DecisionSerializer.checked(request.data))
        return Response(msgspec.to_builtins(documents.review(id)))


@needs(Role.READER, write=Role.ENGINEER)
class Comments(APIView):
    @operation(
        "list_run_comments",
        {200: schema_of(documents.CommentList)},
        tag="review",
        parameters=[OpenApiParameter("page", int)],
    )
    def get(self, request: Request, id: int) -> Response:
        """A run's comments, oldest first, 50 to a page."""
        pages = Pages()
        comments = pages.paginate_queryset(get_object_or_404(Run, pk=id).comments.select_related("author"), request)
        return pages.get_paginated_response(msgspec.to_builtins([documents.comment(each) for each in comments or []]))

    @operation("comment_on_run", {201: schema_of(documents.Comment)}, tag="review", request=CommentSerializer)
    def post(self, request: Request, id: int) -> Response:
        """Comment on a run, on one of its files, or on a line of one."""
        run = get_object_or_404(Run, pk=id)
        comment = reviewing.comment(run, request.user, **CommentSerializer.checked(request.data))
        return Response(msgspec.to_builtins(documents.comment(comment)), status=201)
