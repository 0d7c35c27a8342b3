"""Routes for starting, judging and reading audits."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from aggregation import InputError
from crowdweb.accounts.projects.access import fetch, user_of
from crowdweb.accounts.projects.models import Role
from crowdweb.core.api import Id, ImageKey, PageQuery, page, paged, valid
from crowdweb.experts.audits import judging, reports, sampling
from crowdweb.experts.audits.models import Audit, Finding, Sample
from crowdweb.runs.labels import final_run
from crowdweb.synsets.api import PictureUrl
from crowdweb.synsets.models import Synset


class EstimateSerializer(serializers.Serializer):
    value = serializers.FloatField(allow_null=True, help_text="Null until the marks allow one.")
    low = serializers.FloatField(help_text="Of the 95% interval.")
    high = serializers.FloatField()


class AuditLineSerializer(serializers.Serializer):
    name = serializers.CharField()
    recognised = serializers.IntegerField(
        help_text="The images that it calls positive, `known` ones apart. Counted, so exact."
    )
    known = serializers.IntegerField(help_text="Those that it calls positive whose expert label the run saw.")
    typical = EstimateSerializer(
        allow_null=True, help_text="The share of those that are definitely positive."
    )
    false_positives = EstimateSerializer(allow_null=True, help_text="The share that are definitely negative.")
    missed = EstimateSerializer(help_text="The number of positive images that it calls negative.")


class AuditCellSerializer(serializers.Serializer):
    majority = serializers.BooleanField(help_text="Whether majority vote calls these images positive.")
    method = serializers.BooleanField()
    images = serializers.IntegerField()
    known = serializers.IntegerField(help_text="Not sampled, because the run saw their expert label.")
    planned = serializers.IntegerField()
    judged = serializers.IntegerField(
        allow_null=True, help_text="Null, like the marks, while all the images left are in one cell."
    )
    positive = serializers.IntegerField(allow_null=True)
    ambiguous = serializers.IntegerField(allow_null=True)
    negative = serializers.IntegerField(allow_null=True)
    unseen = serializers.IntegerField(allow_null=True, help_text="Null until the audit is complete.")


class KnownSerializer(serializers.Serializer):
    images = serializers.IntegerField()
    majority_wrong = serializers.IntegerField(help_text="Those on which the expert overruled the majority.")


class AuditSerializer(serializers.Serializer):
    """Describes `reports.summary`."""

    id = serializers.IntegerField()
    synset = serializers.IntegerField()
    run = serializers.IntegerField()
    choice = serializers.CharField(help_text="The choice that counts as positive.")
    sample_size = serializers.IntegerField()
    created = serializers.DateTimeField()
    stale = serializers.BooleanField(help_text="Votes or expert labels have changed since the run.")
    planned = serializers.IntegerField()
    judged = serializers.IntegerField()
    disputed = serializers.IntegerField(help_text="Images on which judges differ. They count as ambiguous.")
    complete = serializers.BooleanField()
    method = AuditLineSerializer()
    majority = AuditLineSerializer()
    cells = AuditCellSerializer(many=True)
    known = KnownSerializer(help_text="The images whose expert label the run saw. They are in no figure.")
    gain = EstimateSerializer(help_text="How many more images the method labels rightly than majority vote.")
    verdict = serializers.ChoiceField(["better", "worse", "can't tell"], allow_null=True)
    sentence = serializers.CharField()


class NewAudit(serializers.Serializer):
    run = Id(required=False, help_text="By default, the run that gives the final labels.")
    choice = serializers.CharField(default="", allow_blank=True, help_text="Needed unless there is a yes.")
    sample_size = serializers.IntegerField(
        default=sampling.DEFAULT_SIZE, min_value=1, max_value=sampling.MAX_SIZE, help_text="For each cell."
    )


class SampleSerializer(serializers.Serializer):
    image = serializers.CharField(source="image.key")
    url = PictureUrl()
    finding = serializers.SerializerMethodField(help_text=f"{', '.join(Finding.values)}; null until judged.")

    def get_finding(self, sample: Sample) -> str | None:
        return sample.finding or None


class AuditMark(serializers.Serializer):
    image = ImageKey()
    label = serializers.CharField(help_text="A choice, `ambiguous`, `unseen` or `cleared`.")  # type: ignore[assignment]


class Audits(APIView):
    @extend_schema(
        operation_id="synsets_audits_list", parameters=[PageQuery], responses=paged(AuditSerializer)
    )
    def get(self, request: Request, pk: int) -> Response:
        """The synset's audits with their reports, newest first."""
        audits = Audit.objects.whole().filter(
            synset=fetch(request, Synset.objects.visible(), pk, Role.VIEWER)
        )
        query = valid(PageQuery, request.query_params)
        if "cursor" in query:
            audits = audits.filter(pk__lt=query["cursor"])
        found = list(audits.order_by("-pk")[: query["limit"] + 1])
        shown = found[: query["limit"]]
        return page(request, reports.summaries(shown), shown[-1].pk if len(found) > len(shown) else None)

    @extend_schema(request=NewAudit, responses={201: AuditSerializer})
    def post(self, request: Request, pk: int) -> Response:
        """Draw a sample from each cell of majority × method."""
        synset = fetch(request, Synset.objects.visible(), pk, Role.EXPERT)
        asked = valid(NewAudit, request.data)
        run = synset.runs.filter(pk=asked["run"]).first() if "run" in asked else final_run(synset)
        if run is None:
            raise InputError("The synset has no such run." if "run" in asked else "No run has finished yet.")
        audit = sampling.start(run, asked["choice"], asked["sample_size"], user=user_of(request))
        return Response(reports.summary(audit), status=201)


class AuditDetail(APIView):
    @extend_schema(responses=AuditSerializer)
    def get(self, request: Request, pk: int) -> Response:
        """The report as it stands."""
        return Response(reports.summary(fetch(request, Audit.objects.whole(), pk, Role.VIEWER)))

    @extend_schema(responses={204: None})
    def delete(self, request: Request, pk: int) -> Response:
        """Delete the audit. The final labels keep its corrections."""
        fetch(request, Audit.objects.whole(), pk, Role.ADMIN).delete()
        return Response(status=204)


class Samples(APIView):
    @extend_schema(parameters=[PageQuery], responses=paged(SampleSerializer))
    def get(self, request: Request, pk: int) -> Response:
        """The images to judge, shuffled, with nothing of their cell, label or votes. Stand-ins come last."""
        audit = fetch(request, Audit.objects.whole(), pk, Role.VIEWER)
        query = valid(PageQuery, request.query_params)
        samples = audit.samples.select_related("image").filter(pk__gt=query.get("cursor", 0))
        found = list(samples.order_by("pk")[: query["limit"] + 1])
        shown = found[: query["limit"]]
        results: Any = SampleSerializer(shown, many=True, context={"request": request}).data
        return page(request, results, shown[-1].pk if len(found) > len(shown) else None)


class Marks(APIView):
    @extend_schema(request=AuditMark(many=True), responses=AuditSerializer)
    def post(self, request: Request, pk: int) -> Response:
        """Judge sampled images: all of them or, if one is refused, none. Gives the report."""
        audit = fetch(request, Audit.objects.whole(), pk, Role.EXPERT)
        marks: list[Any] = valid(AuditMark, request.data, many=True, max_length=4 * sampling.MAX_SIZE)
        answers = judging.resolve(audit, [(mark["image"], mark["label"]) for mark in marks])
        judging.judge(audit, user_of(request), answers)
        return Response(reports.summary(Audit.objects.whole().get(pk=pk)))
