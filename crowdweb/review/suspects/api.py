import numpy as np
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from aggregation import InputError
from crowdweb.accounts.projects.access import fetch
from crowdweb.accounts.projects.models import Role
from crowdweb.core.api import page, paged, valid
from crowdweb.review import doubts
from crowdweb.review.serializers import QueueQuery
from crowdweb.runs.labels import FinalLabels, RunLabels
from crowdweb.synsets.models import Synset


class SuspectSerializer(serializers.Serializer):
    image = serializers.CharField()
    label = serializers.CharField(help_text="As given, unless an expert had changed it before the run.")  # type: ignore[assignment]
    suggested = serializers.CharField(help_text="The likeliest label, which may be the same.")
    probability = serializers.FloatField(help_text="That `label` is right.")
    suggested_probability = serializers.FloatField()


class Suspects(APIView):
    @extend_schema(parameters=[QueueQuery], responses=paged(SuspectSerializer))
    def get(self, request: Request, pk: int) -> Response:
        """Every image of a labelled data set, the most doubtful first, by its latest run.

        The order means something once the images have features.
        """
        synset = fetch(request, Synset.objects.visible(), pk, Role.VIEWER)
        if synset.has_tags:
            raise InputError(f"Labels are doubted for each tag. Ask for one of the tags of {synset}.")
        query = valid(QueueQuery, request.query_params)
        if not synset.current.vote_count:
            return page(request, [], None)
        if (run := doubts.order(FinalLabels(synset), query.get("run"))) is None:
            raise InputError(
                "The labels have not been checked yet. Wait for the project's jobs, or start a run."
            )
        start = query.get("cursor", 0)
        stop = start + query["limit"]
        labels = RunLabels(run).take(run.results.read("doubtful", start, stop))
        own, best = labels.probability, labels.probabilities.max(axis=1)
        suggested = np.where(best > own, labels.probabilities.argmax(axis=1), labels.label)
        columns = {
            "image": labels.keys,
            "label": [labels.choices[i] for i in labels.label],
            "suggested": [labels.choices[i] for i in suggested],
            "probability": own.tolist(),
            "suggested_probability": best.tolist(),
        }
        results = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
        return page(request, results, stop if stop < run.results.size("doubtful") else None, run=run.pk)
