"""The fleet's page and its REST endpoint."""

import msgspec
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe
from rest_framework import serializers
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from knowledge_base.openapi import schema_of
from webapp.fleet.overview import Fleet, overview
from webapp.runs.api import operation


class FleetQuerySerializer(serializers.Serializer[None]):
    page = serializers.IntegerField(help_text="Of the queue.", min_value=1, default=1)


@require_safe
def page(request: HttpRequest) -> HttpResponse:
    fleet = overview(request.GET.get("page"))
    counts = {status: sum(device.status == status for device in fleet.devices) for status in ("busy", "free")}
    return render(request, "fleet/fleet.html", {"fleet": fleet, **counts})


@operation("get_fleet", {200: schema_of(Fleet)}, tag="fleet", parameters=[FleetQuerySerializer])
@api_view()
def document(request: Request) -> Response:
    """Every device with the run that holds it, every worker, and the queue with what each run waits for."""
    query = FleetQuerySerializer(data=request.query_params)
    query.is_valid(raise_exception=True)
    return Response(msgspec.to_builtins(overview(query.validated_data["page"])))
