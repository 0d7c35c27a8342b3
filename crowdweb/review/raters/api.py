from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from aggregation import InputError, quality
from crowdweb.core.api import valid
from crowdweb.review.raters import figures
from crowdweb.synsets.access import fetch_synset


class AgreementQuery(serializers.Serializer):
    ordered = serializers.BooleanField(
        default=None,
        allow_null=True,
        help_text="Whether the choices are a scale. By default, as the synset says.",
    )


class AgreementFigureSerializer(serializers.Serializer):
    value = serializers.FloatField(allow_null=True, help_text="Null if it is undefined.")
    low = serializers.FloatField(allow_null=True, help_text="With `high`, the 95% interval.")
    high = serializers.FloatField(allow_null=True)


class ChoiceAgreementSerializer(serializers.Serializer):
    choice = serializers.CharField()
    votes = serializers.IntegerField()
    agreement = serializers.FloatField(
        allow_null=True, help_text="How often another vote agrees with one for it."
    )
    kappa = serializers.FloatField(allow_null=True, help_text="Fleiss', for it against all others.")


class WorkerPairSerializer(serializers.Serializer):
    workers = serializers.ListField(child=serializers.CharField())
    images = serializers.IntegerField(help_text="Those that both voted on.")
    agreement = serializers.FloatField()
    kappa = serializers.FloatField(
        allow_null=True, help_text="Cohen's. If `ordered`, with quadratic weights."
    )
    linear_kappa = serializers.FloatField(allow_null=True, required=False)
    unweighted_kappa = serializers.FloatField(allow_null=True, required=False)


class AgreementSerializer(serializers.Serializer):
    images = serializers.IntegerField(help_text="Those with two or more votes by people. No others are used.")
    votes = serializers.IntegerField()
    workers = serializers.IntegerField()
    split = serializers.IntegerField(help_text="The images whose votes differ.")
    ordered = serializers.BooleanField()
    pairwise = AgreementFigureSerializer()
    alpha = AgreementFigureSerializer(help_text="Krippendorff's. If `ordered`, the ordinal one.")
    fleiss = AgreementFigureSerializer()
    reason = serializers.CharField(allow_blank=True, help_text="Why some are undefined.")
    choices = ChoiceAgreementSerializer(many=True)
    workers_in_pairs = serializers.IntegerField(
        help_text=f"At most the {quality.MOST_WORKERS} with the most votes."
    )
    pairs = WorkerPairSerializer(many=True)


class Agreement(APIView):
    @extend_schema(parameters=[AgreementQuery], responses=AgreementSerializer)
    def get(self, request: Request, pk: int) -> Response:
        """How far people's votes agree, as `crowdweb agreement` gives it. Expert labels change nothing here."""
        synset = fetch_synset(request, pk)
        if synset.has_tags:
            raise InputError(
                f"Agreement is worked out for each tag. Ask for that of one of the tags of {synset}."
            )
        asked: Any = valid(AgreementQuery, request.query_params)["ordered"]
        ordered = synset.ordered if asked is None else asked
        return Response(quality.agreement_report(figures.of_people(synset, synset.current), ordered))
