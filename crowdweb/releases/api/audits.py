"""Measuring a release's error rate."""

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from aggregation.error_rate import ENOUGH
from crowdweb.accounts.projects.access import fetch, user_of
from crowdweb.accounts.projects.models import Role
from crowdweb.core.api import PageQuery, page_of_rows, paged, valid
from crowdweb.experts.audits.api import AuditMark, EstimateSerializer
from crowdweb.releases.auditing import judging, sampling
from crowdweb.releases.auditing.reports import Report
from crowdweb.releases.models import Drawn, Release, ReleaseAudit
from crowdweb.synsets.api import PictureUrl


class ClassSerializer(serializers.Serializer):
    synset = serializers.CharField(allow_null=True, help_text="Null for all synsets that have this choice.")
    synset_key = serializers.CharField(allow_null=True)
    label = serializers.CharField()  # type: ignore[assignment]
    labelled = serializers.IntegerField(help_text="Judged images that the release gives this label.")
    judged = serializers.IntegerField(help_text="Those that the judges gave it.")
    precision = EstimateSerializer(allow_null=True, help_text=f"Null while `labelled` is under {ENOUGH}.")
    recall = EstimateSerializer(allow_null=True, help_text=f"Null while `judged` is under {ENOUGH}.")


class ReleaseAuditSerializer(serializers.Serializer):
    id = serializers.IntegerField()
    release = serializers.IntegerField()
    sample_size = serializers.IntegerField()
    created = serializers.DateTimeField()
    labels = serializers.IntegerField(help_text="In the release.")
    planned = serializers.IntegerField()
    judged = serializers.IntegerField()
    unseen = serializers.IntegerField(help_text="Images that could not be seen. Others stand in for them.")
    disputed = serializers.IntegerField(help_text="Images on which judges differ. They count as ambiguous.")
    complete = serializers.BooleanField()
    error_rate = EstimateSerializer(
        help_text="The share of all labels that are wrong. Quote it once complete."
    )
    ambiguous = EstimateSerializer(help_text="The share that are ambiguous, and so neither right nor wrong.")
    classes = ClassSerializer(many=True, help_text="The sampled synsets' choices. Empty until complete.")
    sentence = serializers.CharField()

    def to_representation(self, instance: ReleaseAudit) -> dict[str, object]:
        return Report(instance).summary()


class NewReleaseAudit(serializers.Serializer):
    sample_size = serializers.IntegerField(
        default=sampling.DEFAULT_SIZE, min_value=1, max_value=sampling.MAX_SIZE, help_text="In all."
    )


class DrawnSerializer(serializers.Serializer):
    synset = serializers.CharField(source="part.name", help_text="Its name in the release.")
    synset_key = serializers.CharField(source="part.key")
    image = serializers.CharField(source="key")
    url = PictureUrl()
    finding = serializers.SerializerMethodField(
        help_text="A choice, `ambiguous` or `unseen`; null until judged."
    )

    def get_finding(self, drawn: Drawn) -> str | None:
        return judging.name_of(drawn.finding, drawn.part) or None


class ReleaseAuditMark(AuditMark):
    synset = serializers.CharField(help_text="Its name as the sample gives it, or its key or id.")
    synset_key = serializers.CharField(required=False, help_text="Needed only where synsets share a name.")


class Audits(APIView):
    @extend_schema(
        operation_id="releases_audits_list", parameters=[PageQuery], responses=paged(ReleaseAuditSerializer)
    )
    def get(self, request: Request, pk: int) -> Response:
        """The release's audits with their reports, newest first."""
        release = fetch(request, Release.objects.visible(), pk, Role.VIEWER)
        return page_of_rows(request, release.audits.all(), ReleaseAuditSerializer, newest_first=True)

    @extend_schema(request=NewReleaseAudit, responses={201: ReleaseAuditSerializer})
    def post(self, request: Request, pk: int) -> Response:
        """Draw a random sample of all the release's labels, the doubtful ones more densely."""
        release = fetch(request, Release.objects.visible(), pk, Role.EXPERT)
        audit = sampling.start(release, **valid(NewReleaseAudit, request.data), user=user_of(request))
        return Response(Report(audit).summary(), status=201)


class AuditDetail(APIView):
    @extend_schema(responses=ReleaseAuditSerializer)
    def get(self, request: Request, pk: int) -> Response:
        """The report as it stands."""
        return Response(Report(fetch(request, ReleaseAudit.objects.whole(), pk, Role.VIEWER)).summary())

    @extend_schema(responses={204: None})
    def delete(self, request: Request, pk: int) -> Response:
        """Delete the audit. The final labels keep its corrections."""
        sampling.delete(fetch(request, ReleaseAudit.objects.whole(), pk, Role.ADMIN))
        return Response(status=204)


class Sample(APIView):
    @extend_schema(parameters=[PageQuery], responses=paged(DrawnSerializer))
    def get(self, request: Request, pk: int) -> Response:
        """The images to judge, shuffled, with nothing of their label or votes. Stand-ins come last."""
        audit = fetch(request, ReleaseAudit.objects.whole(), pk, Role.VIEWER)
        return page_of_rows(request, audit.sample.prefetch_related("part"), DrawnSerializer)


class Marks(APIView):
    @extend_schema(request=ReleaseAuditMark(many=True), responses=ReleaseAuditSerializer)
    def post(self, request: Request, pk: int) -> Response:
        """Judge sampled images: all of them or, if one is refused, none. Gives the report."""
        audit = fetch(request, ReleaseAudit.objects.whole(), pk, Role.EXPERT)
        marks = valid(ReleaseAuditMark, request.data, many=True, max_length=2 * sampling.MAX_SIZE)
        judging.judge(audit, user_of(request), judging.resolve(audit, marks))
        return Response(Report(audit).summary())
