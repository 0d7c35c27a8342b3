"""Routes for starting runs and reading what they found."""

from typing import Any

import numpy as np
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from aggregation import InputError, methods
from aggregation.methods import Confusions
from crowdweb.accounts.projects.access import fetch, user_of
from crowdweb.accounts.projects.models import Role
from crowdweb.core.api import Accepted, PageQuery, page, page_of_rows, paged, valid, window
from crowdweb.core.jobs.models import Status
from crowdweb.runs import outcomes, scheduler
from crowdweb.runs.label_sets import SOURCES
from crowdweb.runs.labels import RunLabels
from crowdweb.runs.models import Run
from crowdweb.synsets.access import fetch_synset

#: A page of workers ends early rather than hold more cells of confusion matrices than this.
_PAGE_CELLS = 2_000_000


class LabelSerializer(serializers.Serializer):
    """Describes `Labels.records`."""

    image = serializers.CharField(help_text="The image's key.")
    label = serializers.CharField()  # type: ignore[assignment]
    probability = serializers.FloatField(allow_null=True, help_text="Of `label`. An expert's label has none.")
    probabilities = serializers.DictField(child=serializers.FloatField(), allow_null=True)
    source = serializers.ChoiceField(  # type: ignore[assignment]
        SOURCES, help_text="A `guess` rests on the choices' names alone, and stays out of training sets."
    )
    majority = serializers.CharField(help_text="Empty if the image has no vote.")
    votes = serializers.IntegerField()
    tie = serializers.BooleanField()
    ambiguous = serializers.BooleanField()
    disputed = serializers.BooleanField()
    stale = serializers.BooleanField(help_text="Votes or expert labels have changed since the run.")
    unvoted = serializers.BooleanField(help_text="The label rests on no vote.")
    vote_tied = serializers.BooleanField(help_text="The votes tie, and `majority` is only the first of them.")


class RunSerializer(serializers.ModelSerializer):
    status = serializers.ChoiceField(Status.values)
    error = serializers.SerializerMethodField()
    stale = serializers.BooleanField()
    parameters = serializers.DictField()
    notes = serializers.ListField(child=serializers.CharField())
    choices = serializers.SerializerMethodField()
    pairs = serializers.ListField(
        child=serializers.ListField(child=serializers.IntegerField()),
        help_text="Each is [majority, label, images], the first two as places in `choices`.",
    )
    disagreements = serializers.IntegerField(source="disagreement_count")
    overturned = serializers.SerializerMethodField(help_text="The `disagreements` whose votes were not tied.")
    ties = serializers.SerializerMethodField(help_text="Images whose votes tie, whichever label they got.")
    unvoted = serializers.SerializerMethodField(help_text="Labels that rest on no vote. They are in no pair.")
    evidence = serializers.DictField(
        help_text="Which `features` and `predictions` it saw, and what read the `names`."
    )
    expert_labels = serializers.IntegerField(source="expert_count")
    findings = serializers.SerializerMethodField()

    class Meta:
        model = Run
        fields = [
            *("id", "synset", "job", "method", "parameters", "status", "error", "stale", "chosen", "created"),
            *("library_version", "choices", "pairs", "disagreements", "expert_labels"),
            *("iterations", "converged", "notes", "findings", "overturned", "ties", "unvoted", "evidence"),
        ]

    def get_error(self, run: Run) -> str | None:
        return run.failure or None

    def get_overturned(self, run: Run) -> int:
        return outcomes.counts(run)[0]

    def get_ties(self, run: Run) -> int:
        return outcomes.counts(run)[1]

    def get_unvoted(self, run: Run) -> int:
        return sum(run.unvoted_counts)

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


def run_accepted(run: Run) -> Response:
    return Response({"job": run.job_id, "run": run.pk}, status=202)


def finished(request: Request, pk: int, role: Role = Role.VIEWER) -> Run:
    run = fetch(request, Run.objects.whole(), pk, role)
    if run.arrays_id is None:
        raise InputError(f"Run {pk} has no results: it is {run.status}. {run.failure}".strip())
    return run


class Methods(APIView):
    @extend_schema(responses=paged(MethodSerializer))
    def get(self, request: Request) -> Response:
        """The methods, the default first."""
        data: Any = MethodSerializer(methods.offered().values(), many=True).data
        return page(request, data, None)


class Runs(APIView):
    @extend_schema(operation_id="synsets_runs_list", parameters=[PageQuery], responses=paged(RunSerializer))
    def get(self, request: Request, pk: int) -> Response:
        """The synset's runs, newest first."""
        runs = fetch_synset(request, pk).runs.select_related("job", "snapshot")
        return page_of_rows(request, runs, RunSerializer, newest_first=True)

    @extend_schema(request=NewRun, responses={202: RunAccepted})
    def post(self, request: Request, pk: int) -> Response:
        """Start a run. Asking again while it waits gives the same one."""
        synset = fetch_synset(request, pk, Role.EXPERT)
        return run_accepted(scheduler.start(synset, **valid(NewRun, request.data), user=user_of(request)))


class RunDetail(APIView):
    @extend_schema(responses=RunSerializer)
    def get(self, request: Request, pk: int) -> Response:
        """A run, with its state and its counts."""
        return Response(RunSerializer(fetch(request, Run.objects.whole(), pk, Role.VIEWER)).data)


class Repeat(APIView):
    @extend_schema(request=None, responses={202: RunAccepted})
    def post(self, request: Request, pk: int) -> Response:
        """Retry a failed run or refresh a stale one, as a new run."""
        run = fetch(request, Run.objects.whole(), pk, Role.EXPERT)
        return run_accepted(scheduler.repeat(run, user=user_of(request)))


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
        names = run.seen.choice_names
        shown, cursor = window(request, run.seen.worker_count, _PAGE_CELLS // len(names) ** 2 or 1)
        learned = run.results.take("workers", shown)
        columns = {
            "worker": run.seen.arrays.take("worker_keys", shown).tolist(),
            "votes": run.seen.arrays.take("workers", shown)["votes"].tolist(),
        }
        for name in learned.dtype.names or ():
            values = learned[name].astype(np.float64).round(6)
            columns[name] = np.where(np.isfinite(values), values, None).tolist()  # type: ignore[call-overload]
        if "confusions" in run.results.layout:
            start, stop = run.results.take("confusion_starts", [shown.start, shown.stop]).tolist()
            cells = run.results.read("confusions", start, stop)
            found = Confusions(cells["worker"], cells["truth"], cells["vote"], cells["count"])
            columns["confusion"] = found.dense(len(names), shown.start, shown.stop).round(6).tolist()
        if "confusion" in columns:
            columns["confusion"] = [
                {truth: dict(zip(names, row, strict=True)) for truth, row in zip(names, matrix, strict=True)}
                for matrix in columns["confusion"]
            ]
        results = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
        return page(request, results, cursor)
