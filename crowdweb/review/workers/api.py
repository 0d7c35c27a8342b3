"""Routes for workers' records, and for excluding and restoring them."""

from typing import Any

from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from aggregation import InputError
from crowdweb.accounts.projects.access import user_of
from crowdweb.accounts.projects.models import Role
from crowdweb.core.api import Accepted, Id, PageQuery, accepted, page, page_of_rows, paged, valid, window
from crowdweb.review.workers import detail, export, flags, previews
from crowdweb.review.workers.other_synsets import OtherSynsets
from crowdweb.review.workers.roster import DEFAULT_ORDER, FILTERS, ORDERS, Roster, run_of
from crowdweb.runs.refreshing import changes
from crowdweb.synsets.access import fetch_synset
from crowdweb.synsets.models import Synset, Worker
from crowdweb.votes import exclusions, model_workers
from crowdweb.votes.models import Exclusion


class WorkerFlagSerializer(serializers.Serializer):
    flag = serializers.CharField(help_text=", ".join(flags.TITLES))
    title = serializers.CharField()
    evidence = serializers.CharField()


class WorkerRecordSerializer(serializers.Serializer):
    """Describes `roster.record`."""

    votes = serializers.IntegerField()
    weight = serializers.FloatField(allow_null=True)
    agreement = serializers.FloatField(help_text="The share of their votes that match the run's labels.")
    expert_votes = serializers.IntegerField(help_text="Their votes on images whose expert label the run saw.")
    expert_agreed = serializers.IntegerField()
    expert_agreement = serializers.FloatField(allow_null=True)
    pace = serializers.FloatField(allow_null=True, help_text="Median seconds per vote.")
    flags = WorkerFlagSerializer(many=True)


class WorkerRatesSerializer(WorkerRecordSerializer):
    sensitivity = serializers.FloatField(allow_null=True, help_text="For one choice against the rest.")
    specificity = serializers.FloatField(allow_null=True)


class WorkerRowSerializer(WorkerRatesSerializer):
    id = serializers.IntegerField()
    worker = serializers.CharField(help_text="The worker's key.")
    excluded = serializers.BooleanField()
    model = serializers.BooleanField()


class WorkerPointSerializer(serializers.Serializer):
    vote = serializers.IntegerField(help_text="The how-manieth, in order of time.")
    accuracy = serializers.FloatField(help_text="Agreement with the labels in a window around it.")


class WorkerMistakeSerializer(serializers.Serializer):
    vote = serializers.CharField()
    images = serializers.IntegerField()


class WorkerAnswersSerializer(serializers.Serializer):
    label = serializers.CharField()  # type: ignore[assignment]
    images = serializers.IntegerField()
    agreed = serializers.IntegerField()
    instead = WorkerMistakeSerializer(many=True)


class WorkerPortraitSerializer(WorkerRatesSerializer):
    run = serializers.IntegerField()
    choice = serializers.CharField(help_text="The one that sensitivity and specificity are for.")
    window = serializers.IntegerField(help_text="How many votes each point of `curve` averages.")
    curve = WorkerPointSerializer(many=True, help_text="Empty without vote times.")
    answers = WorkerAnswersSerializer(many=True)


class WorkerSerializer(serializers.Serializer):
    id = serializers.IntegerField()
    worker = serializers.CharField()
    excluded = serializers.BooleanField()
    model = serializers.BooleanField()
    record = WorkerPortraitSerializer(allow_null=True, help_text="Null if the run did not see them.")


class WorkerDifferenceSerializer(serializers.Serializer):
    image = serializers.CharField()
    vote = serializers.CharField()
    label = serializers.CharField()  # type: ignore[assignment]
    source = serializers.CharField(help_text="Of the label: `expert` or `run`.")  # type: ignore[assignment]


class WorkerElsewhereSerializer(serializers.Serializer):
    synset = serializers.IntegerField()
    name = serializers.CharField()
    excluded = serializers.BooleanField()
    record = WorkerRecordSerializer(allow_null=True, help_text="In that synset's final run.")


class ExclusionSerializer(serializers.Serializer):
    id = serializers.IntegerField(source="worker_id", help_text="The worker's.")
    worker = serializers.CharField(source="worker.key")
    reason = serializers.CharField()
    created_by = serializers.CharField(allow_null=True)
    created = serializers.DateTimeField()


class NewExclusion(serializers.Serializer):
    reason = serializers.CharField(default="", allow_blank=True, max_length=exclusions.MAX_REASON)


class WorkerChange(serializers.Serializer):
    model = serializers.BooleanField(help_text="Agreement figures, checks and pay leave models out.")


class RunQuery(serializers.Serializer):
    run = Id(required=False, help_text="By default, the run that gives the final labels.")


class WorkersQuery(RunQuery, PageQuery):
    sort = serializers.ChoiceField(ORDERS, default=DEFAULT_ORDER)
    flag = serializers.ChoiceField(FILTERS, required=False)
    search = serializers.CharField(default="", allow_blank=True, max_length=200, help_text="In the key.")
    choice = serializers.CharField(default="", allow_blank=True, help_text="For sensitivity and specificity.")
    format = serializers.ChoiceField(["json", "csv"], default="json", help_text="CSV streams all the rows.")


def _member(request: Request, pk: int, worker_pk: int, role: Role) -> tuple[Synset, Worker, Exclusion | None]:
    synset = fetch_synset(request, pk, role)
    return synset, *detail.member(synset, worker_pk)


class Workers(APIView):
    @extend_schema(
        operation_id="synsets_workers_list",
        parameters=[WorkersQuery],
        responses={200: paged(WorkerRowSerializer), (200, "text/csv"): OpenApiTypes.STR},
    )
    def get(self, request: Request, pk: int) -> Any:
        """The workers that a run saw, with their records and flags."""
        synset = fetch_synset(request, pk)
        query = valid(WorkersQuery, request.query_params)
        run = run_of(synset, query.get("run"))
        if run is None and not synset.current.vote_count:
            return export.as_csv(synset) if query["format"] == "csv" else page(request, [], None)
        if run is None:
            raise InputError("No run has finished yet, and workers' records come from a run.")
        roster, flag = Roster(run, query["choice"]), query.get("flag", "")
        rows = roster.select(query["sort"], flag, query["search"])
        if query["format"] == "csv":
            return export.as_csv(synset, roster, rows, whole=not (flag or query["search"]))
        shown, cursor = window(request, len(rows))
        return page(request, roster.records(rows[shown.start : shown.stop]), cursor, run=run.pk)


class WorkerDetail(APIView):
    @extend_schema(parameters=[RunQuery], responses=WorkerSerializer)
    def get(self, request: Request, pk: int, worker_pk: int) -> Response:
        """One worker's record, accuracy over time, and answers by label."""
        synset, worker, exclusion = _member(request, pk, worker_pk, Role.VIEWER)
        found = detail.of_worker(synset, worker, exclusion, valid(RunQuery, request.query_params).get("run"))
        record = found and found.record | {
            "run": found.run.pk,
            "window": found.window,
            "curve": found.curve,
            "answers": found.errors,
        }
        marks = {"excluded": bool(exclusion), "model": worker.is_model}
        return Response({"id": worker.pk, "worker": worker.key, **marks, "record": record})

    @extend_schema(request=WorkerChange, responses={202: Accepted})
    def patch(self, request: Request, pk: int, worker_pk: int) -> Response:
        """Mark the worker as a model, or as a person, in the whole project. The job counts this synset anew."""
        synset, worker, _ = _member(request, pk, worker_pk, Role.EXPERT)
        is_model = valid(WorkerChange, request.data)["model"]
        model_workers.mark(synset.project, [worker.pk], is_model, user=user_of(request))
        return accepted(changes.recount(synset, user=user_of(request)))


class Differences(APIView):
    @extend_schema(parameters=[RunQuery, PageQuery], responses=paged(WorkerDifferenceSerializer))
    def get(self, request: Request, pk: int, worker_pk: int) -> Response:
        """The images where their vote is not the expert's label or, without one, the run's."""
        synset, worker, exclusion = _member(request, pk, worker_pk, Role.VIEWER)
        found = detail.of_worker(synset, worker, exclusion, valid(RunQuery, request.query_params).get("run"))
        shown, cursor = window(request, len(found.differences) if found else 0)
        rows = found.differing(shown.start, shown.stop) if found else []
        return page(request, [row | {"image": row["image"].key} for row in rows], cursor)


class ElsewhereQuery(PageQuery):
    namesakes = serializers.BooleanField(
        default=False,
        help_text="Also synsets from unrelated files, where the same id may be another person's.",
    )


class WorkerSynsets(APIView):
    @extend_schema(parameters=[ElsewhereQuery], responses=paged(WorkerElsewhereSerializer))
    def get(self, request: Request, pk: int, worker_pk: int) -> Response:
        """Their record in the other synsets of the same import, images or collections."""
        synset, worker, _ = _member(request, pk, worker_pk, Role.VIEWER)
        others = OtherSynsets(synset, worker, valid(ElsewhereQuery, request.query_params)["namesakes"])
        shown, cursor = window(request, len(others))
        return page(request, others.records(shown.start, shown.stop), cursor)


class Exclusions(APIView):
    @extend_schema(parameters=[PageQuery], responses=paged(ExclusionSerializer))
    def get(self, request: Request, pk: int) -> Response:
        """The workers whose votes are kept but don't count."""
        rows = fetch_synset(request, pk).exclusions.select_related("worker", "created_by")
        return page_of_rows(request, rows, ExclusionSerializer)


class WorkerExclusion(APIView):
    @extend_schema(request=NewExclusion, responses={202: Accepted})
    def post(self, request: Request, pk: int, worker_pk: int) -> Response:
        """Exclude the worker. The job's `result.run` is the run that will give the new labels."""
        synset, worker, _ = _member(request, pk, worker_pk, Role.EXPERT)
        reason = valid(NewExclusion, request.data)["reason"]
        return accepted(exclusions.start(synset, worker, True, reason, user=user_of(request)))

    @extend_schema(responses={202: Accepted})
    def delete(self, request: Request, pk: int, worker_pk: int) -> Response:
        """Restore the worker."""
        synset, worker, _ = _member(request, pk, worker_pk, Role.EXPERT)
        return accepted(exclusions.start(synset, worker, False, user=user_of(request)))


class Preview(APIView):
    @extend_schema(request=None, responses={202: Accepted})
    def post(self, request: Request, pk: int, worker_pk: int) -> Response:
        """See what excluding the worker would do, or restoring an excluded one. Nothing changes.

        The job's `result` counts the labels `changed`, the images `lost` (left with no vote) and those
        `gained`, those left `unlabelled` and the `votes` that would count, and has `moves` and `examples`.
        """
        synset, worker, exclusion = _member(request, pk, worker_pk, Role.EXPERT)
        return accepted(previews.start(synset, worker, exclusion is None, user=user_of(request)))
