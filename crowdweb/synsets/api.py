from typing import Any

from django.urls import reverse
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from aggregation import InputError
from aggregation.readers import ANSWER_SIZE, quoted
from crowdweb.accounts.projects.access import fetch_project, projects_of, user_of
from crowdweb.accounts.projects.models import Role
from crowdweb.core.api import Accepted, Id, PageQuery, accepted, page_of_rows, paged, valid
from crowdweb.synsets.access import fetch_synset
from crowdweb.synsets.editing import creation, deletion
from crowdweb.synsets.editing.creation import DEFINITION_SIZE, NAME_SIZE
from crowdweb.synsets.features import words
from crowdweb.synsets.models import Image, Synset
from crowdweb.synsets.tags.answers import Tags
from crowdweb.votes.choices import DEFINITION_SIZE as CHOICE_DEFINITION_SIZE
from crowdweb.votes.choices import EDITS_AT_ONCE, Edit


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


def _of_snapshot(field: type[serializers.Field], name: str, help_text: str = "", null: bool = False) -> Any:
    return field(source=f"snapshot.{name}", read_only=True, allow_null=null, help_text=help_text)


class SynsetSerializer(serializers.ModelSerializer):
    choices = serializers.SerializerMethodField(help_text="Empty for a question of tags.")
    tags = serializers.SerializerMethodField(
        help_text="Each is a yes/no synset, whose `question` is this one."
    )
    images = _of_snapshot(serializers.IntegerField, "image_count")
    unvoted = _of_snapshot(serializers.IntegerField, "unvoted_count", "The images that have no vote.")
    workers = _of_snapshot(serializers.IntegerField, "worker_count")
    votes = _of_snapshot(serializers.IntegerField, "vote_count", "Those that count.")
    agreement = _of_snapshot(
        serializers.FloatField,
        "agreement",
        "The share of votes that side with their majority. Papers quote the figures of "
        "`agreement/`. A collection that buys votes where labels are in doubt lowers them all.",
    )
    alpha = _of_snapshot(serializers.FloatField, "alpha", "Krippendorff's; null if undefined.", null=True)
    alpha_reason = _of_snapshot(serializers.CharField, "alpha_reason", "Why `alpha` is undefined.")

    class Meta:
        model = Synset
        fields = [
            *("id", "project", "name", "wnid", "definition", "choices", "ordered", "tags", "question"),
            *("images", "unvoted", "workers", "votes", "agreement", "alpha", "alpha_reason", "revision"),
        ]
        read_only_fields = ["project", "question", "revision"]
        extra_kwargs = {"name": {"max_length": NAME_SIZE}, "definition": {"max_length": DEFINITION_SIZE}}

    def get_choices(self, synset: Synset) -> list[str]:
        return [] if synset.has_tags else synset.current.choice_names

    def get_tags(self, synset: Synset) -> list[str]:
        return Tags(synset).names if synset.has_tags else []


class SynsetQuery(PageQuery):
    project = Id(required=False)
    search = serializers.CharField(required=False, allow_blank=True, max_length=200, help_text="In the name.")


def _names(help_text: str) -> serializers.ListField:
    name = serializers.CharField(max_length=ANSWER_SIZE)
    return serializers.ListField(
        child=name, min_length=2, max_length=EDITS_AT_ONCE, required=False, help_text=help_text
    )


class NewSynsetSerializer(serializers.Serializer):
    name = serializers.CharField(max_length=NAME_SIZE, help_text="Votes that give this name go to it.")
    choices = _names("In order. A tie goes to the first.")
    tags = _names(
        "In place of `choices`, where an image can have any number of them. Each is a yes/no synset."
    )
    definition = serializers.CharField(max_length=DEFINITION_SIZE, allow_blank=True, default="")
    choice_definitions = serializers.DictField(
        child=serializers.CharField(max_length=CHOICE_DEFINITION_SIZE, allow_blank=True),
        required=False,
        help_text="By the choice's or the tag's name.",
    )

    def validate(self, attrs: Any) -> Any:
        if ("choices" in attrs) == ("tags" in attrs):
            raise serializers.ValidationError({"choices": "Give either choices or tags."})
        return attrs


class Confirmation(serializers.Serializer):
    confirm = serializers.CharField(help_text="Its name.")


class Synsets(APIView):
    @extend_schema(operation_id="synsets_list", parameters=[SynsetQuery], responses=paged(SynsetSerializer))
    def get(self, request: Request) -> Response:
        """The synsets of one project, or of all yours."""
        query = valid(SynsetQuery, request.query_params)
        projects: Any = projects_of(user_of(request))
        if "project" in query:
            projects = [fetch_project(request, query["project"])]
        found = Synset.objects.visible().filter(project__in=projects, name__icontains=query.get("search", ""))
        return page_of_rows(request, found, SynsetSerializer)


class NewSynset(APIView):
    @extend_schema(request=NewSynsetSerializer, responses={201: SynsetSerializer})
    def post(self, request: Request, pk: int) -> Response:
        """Make a synset with no votes and no images yet."""
        project = fetch_project(request, pk, Role.ADMIN)
        given = valid(NewSynsetSerializer, request.data)
        definitions, names = given.get("choice_definitions", {}), given.get("tags") or given["choices"]
        if unknown := definitions.keys() - set(names):
            raise InputError(f"choice_definitions: {quoted(min(unknown))} is not one of the choices.")
        offered = [Edit(id=None, name=name, definition=definitions.get(name, "")) for name in names]
        synset = creation.create(
            project,
            given["name"],
            given["definition"],
            offered,
            user=user_of(request),
            has_tags="tags" in given,
        )
        return Response(SynsetSerializer(synset).data, status=201)


class SynsetDetail(APIView):
    @extend_schema(responses=SynsetSerializer)
    def get(self, request: Request, pk: int) -> Response:
        """One synset."""
        return Response(SynsetSerializer(fetch_synset(request, pk)).data)

    @extend_schema(request=SynsetSerializer, responses=SynsetSerializer)
    def patch(self, request: Request, pk: int) -> Response:
        """Change the name, WordNet id or definition, or say that the choices are `ordered`, as grades are."""
        synset = fetch_synset(request, pk, Role.EXPERT)
        given = valid(SynsetSerializer, request.data, partial=True)
        if given.get("name", synset.name) != synset.name:
            creation.check_name(synset.project, given["name"], synset)
        Synset.objects.filter(pk=pk).update(**given)
        synset.refresh_from_db()
        words.reworded(synset, user=user_of(request))
        return Response(SynsetSerializer(synset).data)

    @extend_schema(parameters=[Confirmation], responses={202: Accepted})
    def delete(self, request: Request, pk: int) -> Response:
        """Delete the synset for good, with its votes, own pictures, labels, runs and audits. Releases keep theirs."""
        synset = fetch_synset(request, pk, Role.ADMIN)
        name = valid(Confirmation, request.query_params)["confirm"]
        return accepted(deletion.start_synset(synset, name, user=user_of(request)))
