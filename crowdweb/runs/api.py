"""Routes for starting runs and reading what they found."""

from typing import Any

import numpy as np
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from aggregation import InputError, methods
from crowdweb.jobs.models import Status
from crowdweb.projects.access import fetch, user_of
from crowdweb.projects.models import Role
from crowdweb.runs import starting
from crowdweb.runs.labels import SOURCES, RunLabels
from crowdweb.runs.models import Run
from crowdweb.synsets.models import Synset
from crowdweb.web.api import Accepted, PageQuery, page, page_of_rows, paged, valid


class LabelSerializer(serializers.Serializer):
    """Describes `Labels.records`."""

    image = serializers.CharField(help_text="The image's key.")
    label = serializers.CharField()  # type: ignore[assignment]
    probability = serializers.FloatField(allow_null=True, help_text="Of `label`. An expert's label has none.")
    probabilities = serializers.DictField(child=serializers.FloatField(), allow_null=True)
    source = serializers.ChoiceField(SOURCES)  # type: ignore[assignment]
    majority = serializers.CharField()
    votes = serializers.IntegerField()
    tie = serializers.BooleanField()
    ambiguous = serializers.BooleanField()
    disputed = serializers.BooleanField()
    stale = serializers.BooleanField(help_text="Votes or expert labels have changed since the run.")


class RunSerializer(serializers.ModelSerializer):
    status = serializers.ChoiceField(Status.values, source="job.status")
    error = serializers.SerializerMethodField()
    stale = serializers.BooleanField()
    parameters = serializers.DictField()
    notes = serializers.ListField(child=serializers.CharField())
    choices = serializers.SerializerMethodField()
    cells = serializers.ListField(
        child=serializers.ListField(child=serializers.IntegerField()),
        help_text="Images by majority (rows) and label (columns), in the order of `choices`.",
    )
    disagreements = serializers.IntegerField(source="disagreement_count")
    expert_labels = serializers.IntegerField(source="expert_count")
    findings = serializers.SerializerMethodField()

    class Meta:
        model = Run
        fields = [
            *("id", "synset", "job", "method", "parameters", "status", "error", "stale", "chosen", "created"),
            *("library_version", "choices", "cells", "disagreements", "expert_labels"),
            *("iterations", "converged", "notes", "findings"),
        ]

    def get_error(self, run: Run) -> str | None:
        return run.job.error or None

    def get_choices(self, run: Run) -> list[str]:
        return run.snapshot.choice_names if run.snapshot else []

    def get_findings(self, run: Run) -> list[str]:
        return run.findings.get("sentences", [])


class NewRun(serializers.Serializer):
    # Not a ChoiceField: the schema would then break clients whenever a method is added.
    method = serializers.CharField(default=methods.DEFAULT, help_text="See `methods/`.")
    parameters = serializers.DictField(required=False, allow_null=True)
    choose = serializers.BooleanField(
        default=False, help_text="Let it give the final labels once it is done."
    )


class RunAccepted(Accepted):
    run = serializers.IntegerField()


class ParameterSerializer(serializers.Serializer):
    name = serializers.CharField()
    help = serializers.CharField()
    default = serializers.JSONField()


class MethodSerializer(serializers.Serializer):
    name = serializers.CharField()
    summary = serializers.CharField()
    binary = serializers.BooleanField()
    parameters = ParameterSerializer(many=True, source="all_parameters")


class LearnedSerializer(serializers.Serializer):
    worker = serializers.CharField()
    votes = serializers.IntegerField()
    weight = serializers.FloatField(allow_null=True)
    accuracy = serializers.FloatField(required=False, allow_null=True)
    sensitivity = serializers.FloatField(required=False, allow_null=True)
    specificity = serializers.FloatField(required=False, allow_null=True)
    confusion = serializers.DictField(
        child=serializers.DictField(child=serializers.FloatField()),
        required=False,
        help_text="True choice → vote → probability.",
    )


def accepted(run: Run) -> Response:
    return Response({"job": run.job_id, "run": run.pk}, status=202)


def finished(request: Request, pk: int, role: Role = Role.VIEWER) -> Run:
    run = fetch(request, Run.objects.whole(), pk, role)
    if run.arrays_id is None:
        raise InputError(f"Run {pk} has no results: it is {run.job.status}. {run.job.error}".strip())
    return run


def window(request: Request, total: int) -> tuple[range, int | None]:
    """A page of an array that never changes, and the cursor of the next."""
    query = valid(PageQuery, request.query_params)
    start = min(query.get("cursor", 0), total)
    stop = min(start + query["limit"], total)
    return range(start, stop), stop if stop < total else None


class Methods(APIView):
    @extend_schema(responses=paged(MethodSerializer))
    def get(self, request: Request) -> Response:
        """The methods, the default first."""
        data: Any = MethodSerializer(methods.METHODS.values(), many=True).data
        return page(request, data, None)


class Runs(APIView):
    @extend_schema(operation_id="synsets_runs_list", parameters=[PageQuery], responses=paged(RunSerializer))
    def get(self, request: Request, pk: int) -> Response:
        """The synset's runs, newest first."""
        synset = fetch(request, Synset.objects.visible(), pk, Role.VIEWER)
        return page_of_rows(
            request, synset.runs.select_related("job", "snapshot"), RunSerializer, newest_first=True
        )

    @extend_schema(request=NewRun, responses={202: RunAccepted})
    def post(self, request: Request, pk: int) -> Response:
        """Start a run. Asking again while it waits gives the same one."""
        synset = fetch(request, Synset.objects.visible(), pk, Role.EXPERT)
        return accepted(starting.start(synset, **valid(NewRun, request.data), user=user_of(request)))


class RunDetail(APIView):
    @extend_schema(responses=RunSerializer)
    def get(self, request: Request, pk: int) -> Response:
        return Response(RunSerializer(fetch(request, Run.objects.whole(), pk, Role.VIEWER)).data)


class Repeat(APIView):
    @extend_schema(request=None, responses={202: RunAccepted})
    def post(self, request: Request, pk: int) -> Response:
        """Retry a failed run or refresh a stale one, as a new run."""
        run = fetch(request, Run.objects.whole(), pk, Role.EXPERT)
        return accepted(starting.repeat(run, user=user_of(request)))


class Disagreements(APIView):
    @extend_schema(parameters=[PageQuery], responses=paged(LabelSerializer))
    def get(self, request: Request, pk: int) -> Response:
        """The images whose label is not the majority's."""
        run = finished(request, pk)
        shown, cursor = window(request, run.disagreement_count)
        rows = run.results.read("disagreements", shown.start, shown.stop)
        return page(request, RunLabels(run).take(rows).records(), cursor)


class Learned(APIView):
    @extend_schema(parameters=[PageQuery], responses=paged(LearnedSerializer))
    def get(self, request: Request, pk: int) -> Response:
        """What the method learned of each worker. Which fields there are depends on the method."""
        run = finished(request, pk)
        shown, cursor = window(request, run.seen.worker_count)
        learned, names = run.results.take("workers", shown), run.seen.choice_names
        columns = {
            "worker": run.seen.arrays.take("worker_keys", shown).tolist(),
            "votes": run.seen.arrays.take("workers", shown)["votes"].tolist(),
        }
        for name in learned.dtype.names or ():
            values = learned[name].astype(np.float64).round(6)
            columns[name] = np.where(np.isfinite(values), values, None).tolist()  # type: ignore[call-overload]
        if "confusion" in columns:
            columns["confusion"] = [
                {truth: dict(zip(names, row, strict=True)) for truth, row in zip(names, matrix, strict=True)}
                for matrix in columns["confusion"]
            ]
        results = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
        return page(request, results, cursor)
