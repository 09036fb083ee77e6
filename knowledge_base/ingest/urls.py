"""The pages that move cards in and out."""

from django.urls import path

from knowledge_base.export.views import export_page
from knowledge_base.ingest.views import ingest_page

app_name = "transfer"
urlpatterns = [
    path("ingest/", ingest_page, name="ingest"),
    path("export/", export_page, name="export"),
]
