"""The card pages."""

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render


def search(request: HttpRequest) -> HttpResponse:
    return render(request, "base.html")


def card(request: HttpRequest, card_id: str) -> HttpResponse:
    raise Http404
