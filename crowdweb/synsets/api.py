from django.http import FileResponse
from django.urls import reverse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from crowdweb.accounts.projects.access import fetch, projects_of, user_of
from crowdweb.accounts.projects.models import Project, Role
from crowdweb.core.api import Id, PageQuery, page_of_rows, paged, valid
from crowdweb.synsets import views
from crowdweb.synsets.editing import creation
from crowdweb.synsets.features import words
from crowdweb.synsets.models import Image, Synset
from crowdweb.synsets.tags.answers import Tags


class PictureUrl(serializers.CharField):
    """The address of the picture of a row's image."""

    def __init__(self, source: str = "image") -> None:
        super().__init__(
            source=source, read_only=True, allow_null=True, help_text="Of the picture, if there is one."
        )

    def to_representation(self, image: Image) -> str | None:  # type: ignore[override]
        if image.picture_id is None:
            return image.remote_url or None
        return self.context["request"].build_absolute_uri(reverse("api:picture", args=[image.picture_id]))


class SynsetSerializer(serializers.ModelSerializer):
    choices = serializers.SerializerMethodField(help_text="Empty for a question of tags.")
    tags = serializers.SerializerMethodField(
        help_text="Each is a yes/no synset, whose `question` is this one."
    )
    images = serializers.IntegerField(source="snapshot.image_count", read_only=True)
    unvoted = serializers.IntegerField(
        source="snapshot.unvoted_count", read_only=True, help_text="The images that have no vote."
    )
    workers = serializers.IntegerField(source="snapshot.worker_count", read_only=True)
    votes = serializers.IntegerField(
        source="snapshot.vote_count", read_only=True, help_text="Those that count."
    )
    agreement = serializers.FloatField(
        source="snapshot.agreement",
        read_only=True,
        help_text="The share of votes that side with their majority. Papers quote the figures of "
        "`agreement/`. A collection that buys votes where labels are in doubt lowers them all.",
    )
    alpha = serializers.FloatField(
        source="snapshot.alpha",
        read_only=True,
        allow_null=True,
        help_text="Krippendorff's; null if undefined.",
    )
    alpha_reason = serializers.CharField(
        source="snapshot.alpha_reason", read_only=True, help_text="Why `alpha` is undefined."
    )

    class Meta:
        model = Synset
        fields = [
            *("id", "project", "name", "wnid", "definition", "choices", "ordered", "tags", "question"),
            *("images", "unvoted", "workers", "votes", "agreement", "alpha", "alpha_reason", "revision"),
        ]
        read_only_fields = ["project", "question", "revision"]
        extra_kwargs = {"name": {"max_length": 500}, "definition": {"max_length": 10_000}}

    def get_choices(self, synset: Synset) -> list[str]:
        return [] if synset.has_tags else synset.current.choice_names

    def get_tags(self, synset: Synset) -> list[str]:
        return Tags(synset).names if synset.has_tags else []


class SynsetQuery(PageQuery):
    project = Id(required=False)
    search = serializers.CharField(required=False, allow_blank=True, max_length=200, help_text="In the name.")


class Synsets(APIView):
    @extend_schema(operation_id="synsets_list", parameters=[SynsetQuery], responses=paged(SynsetSerializer))
    def get(self, request: Request) -> Response:
        """The synsets of one project, or of all yours."""
        query = valid(SynsetQuery, request.query_params)
        synsets = Synset.objects.visible().filter(project__in=projects_of(user_of(request)))
        if "project" in query:
            synsets = synsets.filter(
                project=fetch(request, Project.objects.all(), query["project"], Role.VIEWER)
            )
        return page_of_rows(
            request, synsets.filter(name__icontains=query.get("search", "")), SynsetSerializer
        )


class SynsetDetail(APIView):
    @extend_schema(responses=SynsetSerializer)
    def get(self, request: Request, pk: int) -> Response:
        """One synset."""
        return Response(SynsetSerializer(fetch(request, Synset.objects.visible(), pk, Role.VIEWER)).data)

    @extend_schema(request=SynsetSerializer, responses=SynsetSerializer)
    def patch(self, request: Request, pk: int) -> Response:
        """Change the name, WordNet id or definition, or say that the choices are `ordered`, as grades are."""
        synset = fetch(request, Synset.objects.visible(), pk, Role.EXPERT)
        given = valid(SynsetSerializer, request.data, partial=True)
        if synset.question_id and "name" in given:
            creation.check_name(synset.project, given["name"], synset)
        Synset.objects.filter(pk=pk).update(**given)
        synset.refresh_from_db()
        words.reworded(synset, user=user_of(request))
        return Response(SynsetSerializer(synset).data)


class PictureFile(APIView):
    @extend_schema(responses={(200, "image/*"): OpenApiTypes.BINARY})
    def get(self, request: Request, pk: int) -> FileResponse:
        """A stored picture. Key images and audits' samples give this address as `url`."""
        return views.picture(request, pk, "file")
