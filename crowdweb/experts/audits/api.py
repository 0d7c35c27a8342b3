"""Routes for starting, judging and reading audits. A synset's and a release's differ only in their fields."""

from typing import Any

from django.db.models import Q
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from aggregation import InputError
from aggregation.quality import ENOUGH
from crowdweb.accounts.projects.access import fetch, user_of
from crowdweb.accounts.projects.models import Role
from crowdweb.core.api import Id, ImageKey, PageQuery, page_of_rows, paged, valid
from crowdweb.experts.audits import judgements, judges, questions, reports, samples
from crowdweb.experts.audits.models import Audit
from crowdweb.experts.models import SampledImage
from crowdweb.releases.models import Release
from crowdweb.runs.labels import final_run
from crowdweb.synsets.access import fetch_synset
from crowdweb.synsets.api import PictureUrl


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
    missed = EstimateSerializer(
        allow_null=True, help_text="Positive images that it calls negative. Null with no `choice`."
    )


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


class ClassSerializer(serializers.Serializer):
    synset = serializers.CharField(allow_null=True, help_text="Null for all synsets that have this choice.")
    synset_key = serializers.CharField(allow_null=True)
    label = serializers.CharField()  # type: ignore[assignment]
    labelled = serializers.IntegerField(help_text="Judged images that have this label.")
    judged = serializers.IntegerField(help_text="Those that the judges gave it.")
    precision = EstimateSerializer(allow_null=True, help_text=f"Null while `labelled` is under {ENOUGH}.")
    recall = EstimateSerializer(allow_null=True, help_text=f"Null while `judged` is under {ENOUGH}.")


class AgainstMajoritySerializer(serializers.Serializer):
    choice = serializers.CharField(
        allow_null=True, help_text="The choice that counts as positive. Null if each image's own label does."
    )
    complete = serializers.BooleanField()
    method = AuditLineSerializer()
    majority = AuditLineSerializer()
    cells = AuditCellSerializer(many=True)
    known = KnownSerializer(
        help_text="The images whose expert label the run saw. They count for neither side."
    )
    gain = EstimateSerializer(help_text="How many more images the method labels rightly than majority vote.")
    verdict = serializers.ChoiceField(["better", "worse", "can't tell"], allow_null=True)
    sentence = serializers.CharField()


class CorrectionsSerializer(serializers.Serializer):
    before = EstimateSerializer(help_text="The share of the labels that were wrong as they were given.")
    after = EstimateSerializer(help_text="The share that is wrong since the review.")
    sentence = serializers.CharField()


class ReportSerializer(serializers.Serializer):
    """Describes `Report.summary`."""

    id = serializers.IntegerField()
    sample_size = serializers.IntegerField(help_text="As it was asked for.")
    created = serializers.DateTimeField()
    labels = serializers.IntegerField(help_text="How many the sample is drawn from.")
    planned = serializers.IntegerField()
    judged = serializers.IntegerField()
    unseen = serializers.IntegerField(help_text="Images that could not be seen. Others stand in for them.")
    disputed = serializers.IntegerField(help_text="Images on which judges differ. They count as ambiguous.")
    complete = serializers.BooleanField()
    error_rate = EstimateSerializer(help_text="The share of `labels` that are wrong. Quote it once complete.")
    ambiguous = EstimateSerializer(help_text="The share that are ambiguous, and so neither right nor wrong.")
    classes = ClassSerializer(many=True, help_text="The sampled synsets' choices. Empty until complete.")
    corrections = CorrectionsSerializer(allow_null=True, help_text="For a labelled data set, once complete.")

    def to_representation(self, instance: Audit) -> dict[str, Any]:
        return reports.of([instance])[0].summary()


class AuditSerializer(ReportSerializer, AgainstMajoritySerializer):
    synset = serializers.IntegerField()
    run = serializers.IntegerField()
    stale = serializers.BooleanField(help_text="Votes or expert labels have changed since the run.")


class ReleaseAuditSerializer(ReportSerializer):
    release = serializers.IntegerField()
    sentence = serializers.CharField()
    comparison = AgainstMajoritySerializer(
        allow_null=True, help_text="Null until complete, and for a sample that was not drawn by cell."
    )


class NewAudit(serializers.Serializer):
    run = Id(required=False, help_text="By default, the run that gives the final labels.")
    choice = serializers.CharField(
        default="", allow_blank=True, help_text="To compare on. By default the yes, or else every choice."
    )
    sample_size = serializers.IntegerField(
        default=100, min_value=1, max_value=500, help_text="For each cell."
    )


class NewReleaseAudit(serializers.Serializer):
    sample_size = serializers.IntegerField(
        default=samples.DEFAULT_SIZE, min_value=1, max_value=samples.MAX_SIZE, help_text="In all."
    )


class SampleSerializer(serializers.Serializer):
    image = serializers.CharField(source="shown.key")
    url = PictureUrl("shown")
    finding = serializers.SerializerMethodField(
        help_text="`positive` or `negative` for the audit's `choice`, and with none the choice itself; "
        "`ambiguous` or `unseen`; null until judged."
    )

    def get_finding(self, drawn: SampledImage) -> str | None:
        assert drawn.audit
        if drawn.part or not drawn.positive:
            return questions.about(drawn.audit, drawn.part).name_of(drawn.finding) or None
        marks = [mark.answer for mark in drawn.marks.all()]
        return judges.agreed(judges.on_choice(marks, drawn.positive)) or None


class DrawnSerializer(SampleSerializer):
    synset = serializers.CharField(source="part.name", help_text="Its name in the release.")
    synset_key = serializers.CharField(source="part.key")
    finding = serializers.SerializerMethodField(
        help_text="A choice, `ambiguous` or `unseen`; null until judged."
    )


class AuditMark(serializers.Serializer):
    image = ImageKey()
    label = serializers.CharField(
        help_text="A choice, or tags as `cat|dog` or `none`; `ambiguous`, `unseen` or `cleared`."
    )  # type: ignore[assignment]


class ReleaseAuditMark(AuditMark):
    synset = serializers.CharField(help_text="Its name as the sample gives it, or its key or id.")
    synset_key = serializers.CharField(required=False, help_text="Needed only where synsets share a name.")


class Audits(APIView):
    @extend_schema(
        operation_id="synsets_audits_list", parameters=[PageQuery], responses=paged(AuditSerializer)
    )
    def get(self, request: Request, pk: int) -> Response:
        """The synset's audits with their reports, newest first."""
        synset = fetch_synset(request, pk)
        return page_of_rows(request, synset.audits.whole(), AuditSerializer, newest_first=True)

    @extend_schema(request=NewAudit, responses={201: AuditSerializer})
    def post(self, request: Request, pk: int) -> Response:
        """Draw a sample of a run's labels from each cell of majority × method, and from those with no vote."""
        synset = fetch_synset(request, pk, Role.EXPERT)
        asked = valid(NewAudit, request.data)
        run = synset.runs.filter(pk=asked["run"]).first() if "run" in asked else final_run(synset)
        if run is None:
            raise InputError("The synset has no such run." if "run" in asked else "No run has finished yet.")
        audit = samples.start(
            run, asked["sample_size"], asked["choice"], each_cell=True, user=user_of(request)
        )
        return Response(AuditSerializer(audit).data, status=201)


class ReleaseAudits(APIView):
    @extend_schema(
        operation_id="releases_audits_list", parameters=[PageQuery], responses=paged(ReleaseAuditSerializer)
    )
    def get(self, request: Request, pk: int) -> Response:
        """The release's audits with their reports, newest first."""
        release = fetch(request, Release.objects.visible(), pk, Role.VIEWER)
        return page_of_rows(request, release.audits.whole(), ReleaseAuditSerializer, newest_first=True)

    @extend_schema(request=NewReleaseAudit, responses={201: ReleaseAuditSerializer})
    def post(self, request: Request, pk: int) -> Response:
        """Draw a random sample of all the release's labels, the doubtful and the contested ones more densely."""
        release = fetch(request, Release.objects.visible(), pk, Role.EXPERT)
        audit = samples.start(release, **valid(NewReleaseAudit, request.data), user=user_of(request))
        return Response(ReleaseAuditSerializer(audit).data, status=201)


class OfAudit(APIView):
    of_release = False

    def audit(self, request: Request, pk: int, role: Role) -> Audit:
        audits = Audit.objects.whole().filter(release__isnull=not self.of_release)
        if self.of_release:
            own = audits.filter(Q(former_id=pk) | Q(former_id=None, pk=pk))
            pk = own.values_list("pk", flat=True).first() or 0
        return fetch(request, audits, pk, role)


class AuditDetail(OfAudit):
    @extend_schema(responses=AuditSerializer)
    def get(self, request: Request, pk: int) -> Response:
        """The report as it stands."""
        return Response(ReportSerializer(self.audit(request, pk, Role.VIEWER)).data)

    @extend_schema(responses={204: None})
    def delete(self, request: Request, pk: int) -> Response:
        """Delete the audit. The final labels keep its corrections."""
        samples.delete(self.audit(request, pk, Role.ADMIN))
        return Response(status=204)


class Sample(OfAudit):
    @extend_schema(parameters=[PageQuery], responses=paged(SampleSerializer))
    def get(self, request: Request, pk: int) -> Response:
        """The images to judge, shuffled, with nothing of their cell, label or votes. Stand-ins come last."""
        sample = self.audit(request, pk, Role.VIEWER).sample.select_related("image")
        serializer = DrawnSerializer if self.of_release else SampleSerializer
        return page_of_rows(request, sample.prefetch_related("part", "marks"), serializer)


class Marks(OfAudit):
    @extend_schema(request=AuditMark(many=True), responses=AuditSerializer)
    def post(self, request: Request, pk: int) -> Response:
        """Judge sampled images: all of them or, if one is refused, none. Gives the report."""
        audit, mark = self.audit(request, pk, Role.EXPERT), ReleaseAuditMark if self.of_release else AuditMark
        marks = valid(mark, request.data, many=True, max_length=2 * samples.MAX_SIZE)
        judgements.judge(audit, user_of(request), judgements.resolve(audit, marks))
        return Response(ReportSerializer(self.audit(request, pk, Role.EXPERT)).data)


@extend_schema_view(get=extend_schema(responses=ReleaseAuditSerializer))
class ReleaseAuditDetail(AuditDetail):
    of_release = True


@extend_schema_view(get=extend_schema(responses=paged(DrawnSerializer)))
class ReleaseSample(Sample):
    of_release = True


@extend_schema_view(post=extend_schema(request=ReleaseAuditMark(many=True), responses=ReleaseAuditSerializer))
class ReleaseMarks(Marks):
    of_release = True
