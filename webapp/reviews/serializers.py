"""What a comment and a decision accept. The pages, REST and MCP share these checks."""

from django.utils.translation import gettext_lazy as _
from rest_framework import serializers

from webapp.reviews.models import OUTCOMES
from webapp.runs.serializers import StrictSerializer

MAX_TEXT = 10_000
MAX_NUMBER = 2**31 - 1
NO_TEXT = _("Write a comment first.")


class CommentSerializer(StrictSerializer):
    text = serializers.CharField(
        help_text="Markdown.", max_length=MAX_TEXT, trim_whitespace=False, error_messages={"blank": NO_TEXT}
    )
    file = serializers.CharField(
        help_text="A file of the run.", max_length=1024, default="", allow_blank=True, trim_whitespace=False
    )
    line = serializers.IntegerField(
        help_text="A line of that file, from 1.", min_value=1, max_value=MAX_NUMBER, default=None, allow_null=True
    )


class DecisionSerializer(StrictSerializer):
    outcome = serializers.ChoiceField(list(OUTCOMES))
    reason = serializers.CharField(
        help_text="Markdown. Needed to reject, and to reverse a decision.",
        max_length=MAX_TEXT,
        default="",
        allow_blank=True,
        trim_whitespace=False,
    )
    revision = serializers.IntegerField(
        help_text="The review's `revision` when you read it. If another decision has come since, the answer is 409.",
        min_value=0,
        max_value=MAX_NUMBER,
        default=0,
    )
    attempts = serializers.IntegerField(
        help_text="The run's `attempts` when you read it. If an outside author has added one since, the answer is 409.",
        min_value=0,
        max_value=MAX_NUMBER,
        default=1,
    )
