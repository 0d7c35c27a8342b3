"""Making, reading and comparing releases."""

from typing import Any

from django.http import HttpResponseBase
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from aggregation import InputError
from crowdweb.accounts.projects.access import fetch, fetch_project, user_of
from crowdweb.accounts.projects.models import Role
from crowdweb.core.api import Accepted, Id, PageQuery, accepted, page, page_of_rows, paged, valid
from crowdweb.core.downloads import download
from crowdweb.experts.audits import reports
from crowdweb.experts.audits.api import AuditLineSerializer, EstimateSerializer
from crowdweb.releases import cards, comparisons, lifecycle
from crowdweb.releases.api.labels import NestedPageQuery, Page, nested_page
from crowdweb.releases.label_sets import in_turn
from crowdweb.releases.models import KINDS, Comparison, Difference, Release
from crowdweb.releases.paragraph import paragraph


class ReleaseSerializer(serializers.ModelSerializer):
    frozen = serializers.DateTimeField()
    checksum = serializers.CharField(
        source="csv_sha256", help_text="SHA-256 of `projects/ID/labels/?release=NAME&format=csv`."
    )
    jsonl_checksum = serializers.CharField(source="jsonl_sha256", help_text="The same for `format=jsonl`.")
    synsets = serializers.IntegerField(source="synset_count")
    labels = serializers.IntegerField(source="label_count")
    stale = serializers.IntegerField(source="stale_count", help_text="Synsets whose run was stale.")

    class Meta:
        model = Release
        fields = ["id", "project", "name", "notes", "frozen", "checksum", "jsonl_checksum"]
        fields += ["synsets", "labels", "stale"]


class SupersededAuditSerializer(serializers.Serializer):
    synset = serializers.CharField()
    synset_key = serializers.CharField()
    audit = serializers.IntegerField()
    run = serializers.IntegerField()
    frozen_verdict = serializers.CharField(help_text="What the card says, and is superseded.")
    frozen_sentence = serializers.CharField()
    verdict = serializers.CharField(help_text="The right one, like the fields that follow.")
    sentence = serializers.CharField()
    gain = EstimateSerializer()
    method = AuditLineSerializer()
    majority = AuditLineSerializer()


class WholeReleaseSerializer(ReleaseSerializer):
    card = serializers.DictField(help_text="Sources, methods and counts. `card/` adds each synset's.")
    superseded_audits = serializers.SerializerMethodField(
        help_text="Audits in the card that credit the method with expert labels that its run had seen."
    )
    paragraph = serializers.SerializerMethodField(
        help_text="For a paper, with the error rate once it is measured."
    )

    class Meta(ReleaseSerializer.Meta):
        fields = [*ReleaseSerializer.Meta.fields, "card", "superseded_audits", "paragraph"]

    def get_paragraph(self, release: Release) -> str:
        return paragraph(release, reports.quoted(release))

    @extend_schema_field(SupersededAuditSerializer(many=True))
    def get_superseded_audits(self, release: Release) -> Any:
        return SupersededAuditSerializer(cards.superseded_audits(release), many=True).data


class NewRelease(serializers.Serializer):
    name = serializers.CharField(max_length=100)
    notes = serializers.CharField(max_length=10_000, allow_blank=True, default="")
    allow_stale = serializers.BooleanField(
        default=False, help_text="Freeze the labels as they stand, without repeating the runs that are stale."
    )


class ReleaseAccepted(Accepted):
    release = serializers.IntegerField()


class NewComparison(serializers.Serializer):
    old = Id(help_text="The id of the release to compare with.")


class ComparisonAccepted(serializers.Serializer):
    job = serializers.IntegerField(allow_null=True, help_text="Null if it was done long ago.")
    comparison = serializers.IntegerField()


class ReleaseComparisonSerializer(serializers.ModelSerializer):
    synsets = serializers.IntegerField(source="synset_count", help_text="Those that differ.")

    class Meta:
        model = Comparison
        fields = ["id", "old", "new", "done", "synsets", *KINDS]


class ReleaseChangeSerializer(serializers.Serializer):
    synset = serializers.CharField()
    synset_key = serializers.CharField()
    image = serializers.CharField()
    change = serializers.ChoiceField(KINDS)
    old = serializers.CharField(allow_null=True)
    new = serializers.CharField(allow_null=True)


class Releases(APIView):
    @extend_schema(parameters=[PageQuery], responses=paged(ReleaseSerializer))
    def get(self, request: Request, pk: int) -> Response:
        """The project's releases, newest first."""
        releases = fetch_project(request, pk).releases.visible().defer("card")
        return page_of_rows(request, releases, ReleaseSerializer, newest_first=True)

    @extend_schema(request=NewRelease, responses={202: ReleaseAccepted})
    def post(self, request: Request, pk: int) -> Response:
        """Bring the final labels up to date, and freeze them under a name. The release exists once its job is done."""
        project = fetch_project(request, pk, Role.EXPERT)
        release = lifecycle.start(project, **valid(NewRelease, request.data), user=user_of(request))
        return Response({"job": release.job_id, "release": release.pk}, status=202)


class ReleaseDetail(APIView):
    @extend_schema(responses=WholeReleaseSerializer)
    def get(self, request: Request, pk: int) -> Response:
        """A release, with its checksums and a paragraph for a paper."""
        release = fetch(request, Release.objects.visible(), pk, Role.VIEWER)
        return Response(WholeReleaseSerializer(release).data)

    @extend_schema(responses={202: Accepted})
    def delete(self, request: Request, pk: int) -> Response:
        """Delete it for good, with its audits, its training sets, and the pictures that only it kept."""
        release = fetch(request, Release.objects.visible(), pk, Role.ADMIN)
        return accepted(lifecycle.start_deletion(release, user=user_of(request)))


class Card(APIView):
    @extend_schema(responses=OpenApiTypes.OBJECT)
    def get(self, request: Request, pk: int) -> HttpResponseBase:
        """The whole data card, with each synset's method, parameters, counts and audit."""
        release = fetch(request, Release.objects.visible(), pk, Role.VIEWER)
        return download(cards.as_json(release, release.parts.all()), f"{release.file_name} card", "json")


class Comparisons(APIView):
    @extend_schema(request=NewComparison, responses={202: ComparisonAccepted})
    def post(self, request: Request, pk: int) -> Response:
        """Find what has changed since another release. Asking again gives the same comparison."""
        release = fetch(request, Release.objects.visible(), pk, Role.VIEWER)
        old = valid(NewComparison, request.data)["old"]
        comparison = comparisons.start(release, old, user=user_of(request))
        return Response({"job": comparison.job_id, "comparison": comparison.pk}, status=202)


class ComparisonDetail(APIView):
    @extend_schema(responses=ReleaseComparisonSerializer)
    def get(self, request: Request, pk: int) -> Response:
        """How many images were changed, added and removed."""
        comparison = fetch(request, Comparison.objects.all(), pk, Role.VIEWER)
        return Response(ReleaseComparisonSerializer(comparison).data)


class Changes(APIView):
    @extend_schema(parameters=[NestedPageQuery], responses=paged(ReleaseChangeSerializer))
    def get(self, request: Request, pk: int) -> Response:
        """Each image that differs. Follow `next` until it is null."""
        comparison = fetch(request, Comparison.objects.all(), pk, Role.VIEWER)
        if not comparison.done:
            raise InputError("The comparison is not done. Wait for its job, or ask for it again.")
        differences = comparison.differences.select_related("arrays", "old__arrays", "new__arrays")
        found = nested_page(
            valid(NestedPageQuery, request.query_params),
            lambda first: ((one.pk, one) for one in in_turn(differences.filter(pk__gte=first))),
            _changes,
        )
        return page(request, *found)


def _changes(difference: Difference, start: int, limit: int) -> Page:
    about, stop = {"synset": difference.name, "synset_key": difference.key}, start + limit
    records = [
        about | {"image": change.image.key, "change": change.kind, "old": change.old, "new": change.new}
        for change in comparisons.changes(difference, start, stop)
    ]
    return records, stop if stop < difference.arrays.size("changes") else None
