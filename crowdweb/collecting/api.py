"""Routes for a collection's admins."""

from typing import Any

from django.http import HttpResponseBase
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from aggregation import InputError
from crowdweb.accounts import links
from crowdweb.accounts.projects.access import fetch, fetch_project, user_of
from crowdweb.accounts.projects.models import Role
from crowdweb.collecting import controls, participants, progress
from crowdweb.collecting.models import MAX_TEXT, Collection, Ending, State
from crowdweb.collecting.workers.models import Participant
from crowdweb.core.api import Accepted, Id, ImageKey, PageQuery, accepted, page_of_rows, paged, valid
from crowdweb.core.downloads import download
from crowdweb.experts.answers import resolve_answers
from crowdweb.synsets import bulk
from crowdweb.synsets.access import fetch_synset

_SETTINGS = [
    *("name", "budget", "max_votes", "confidence", "votes_per_worker", "practice", "grid", "members_only"),
    *("votes_per_image", "consent", "completion_code", "return_url"),
]


class ExampleImage(serializers.Serializer):
    image = ImageKey()
    label = serializers.CharField()  # type: ignore[assignment]


class CollectionSettings(serializers.ModelSerializer):
    instructions = serializers.CharField(
        required=False, allow_blank=True, max_length=MAX_TEXT, help_text="For each of its synsets."
    )

    class Meta:
        model = Collection
        fields = [*_SETTINGS, "instructions"]
        extra_kwargs = {
            "name": {"required": False},
            "budget": {
                "help_text": "Votes. By default, what a middling crowd would need; null for no limit."
            },
            "votes_per_image": {"help_text": "A fixed overlap, in place of `confidence` and `max_votes`."},
            "max_votes": {
                "required": False,
                "help_text": "An image's most votes, imported ones included. By default, 7 more than the mean.",
            },
            "confidence": {
                "help_text": "An image is settled once its label is this likely. By default, 0.95."
            },
            "practice": {"help_text": "How many expert-labelled images come first, with feedback."},
            "grid": {"help_text": "Show yes/no synsets as a grid."},
        }


class NewCollection(CollectionSettings):
    synsets = serializers.ListField(
        child=Id(), required=False, max_length=5000, help_text="More synsets for the same link."
    )
    examples = ExampleImage(
        many=True, required=False, help_text="Shown with the instructions, and kept as expert labels."
    )

    class Meta(CollectionSettings.Meta):
        fields = [*CollectionSettings.Meta.fields, "synsets", "examples"]


class CollectionChange(CollectionSettings):
    state = serializers.ChoiceField(State.values)

    class Meta(CollectionSettings.Meta):
        fields = [*CollectionSettings.Meta.fields, "state"]


class CollectionSerializer(serializers.ModelSerializer):
    url = serializers.SerializerMethodField(help_text="The address to share.")
    synsets = serializers.ListField(source="synset_ids", child=serializers.IntegerField(), read_only=True)
    ending = serializers.ChoiceField(Ending.values, allow_blank=True, help_text="Why it is done.")
    votes = serializers.IntegerField(source="progress.votes", help_text="Bought so far.")
    images = serializers.IntegerField(source="progress.images")
    settled = serializers.IntegerField(source="progress.settled", help_text="Images, as of the last run.")
    wanted = serializers.IntegerField(source="progress.wanted", help_text="Images that it still asks about.")
    estimated_error = serializers.FloatField(source="progress.estimated_error", allow_null=True)
    votes_saved = serializers.IntegerField(
        source="progress.votes_saved", help_text="Against three an image, from any source."
    )
    workers = serializers.IntegerField(source="progress.workers")
    needs_people = serializers.BooleanField(source="progress.needs_people")

    class Meta:
        model = Collection
        fields = [
            *("id", "project", "synsets", "link", "url", "state", "ending", *_SETTINGS, "votes", "images"),
            *("settled", "wanted", "estimated_error", "votes_saved", "workers", "needs_people", "created"),
        ]

    def to_representation(self, collection: Any) -> dict[str, Any]:
        collection.progress = progress.Progress(collection)
        return super().to_representation(collection)

    def get_url(self, collection: Collection) -> str:
        return links.absolute(self.context["request"], "collect", collection.link)


class ParticipantSerializer(serializers.ModelSerializer):
    worker = serializers.CharField(source="worker.key")
    completion = serializers.CharField(
        help_text="completed, cut short, unfinished, no task, skipping, guessing, echo or blocked."
    )
    excluded = serializers.BooleanField(
        help_text="Whether their votes are withdrawn from one of its synsets."
    )

    class Meta:
        model = Participant
        fields = [
            *("id", "worker", "study", "session", "votes", "answers", "skips", "seconds", "checks"),
            *("checks_passed", "completion", "erased", "joined", "last_answer", "name", "receipt"),
            "excluded",
        ]


class ParticipantQuery(PageQuery):
    format = serializers.ChoiceField(["json", "csv"], default="json")


class Blocking(serializers.Serializer):
    blocked = serializers.BooleanField(required=False)
    excluded = serializers.BooleanField(required=False, help_text="Withdraws their votes, or restores them.")


def _collection(request: Request, pk: int) -> Collection:
    return fetch(request, Collection.objects.select_related("project"), pk, Role.ADMIN)


def _reply(request: Request, collection: Collection, status: int = 200) -> Response:
    return Response(CollectionSerializer(collection, context={"request": request}).data, status=status)


class SynsetCollections(APIView):
    @extend_schema(parameters=[PageQuery], responses=paged(CollectionSerializer))
    def get(self, request: Request, pk: int) -> Response:
        """The collections that serve a synset."""
        synset = fetch_synset(request, pk, Role.ADMIN)
        return page_of_rows(request, Collection.objects.filter(parts__synset=synset), CollectionSerializer)

    @extend_schema(request=NewCollection, responses={201: CollectionSerializer})
    def post(self, request: Request, pk: int) -> Response:
        """Open a collection, and get its link."""
        synset = fetch_synset(request, pk, Role.ADMIN)
        given = valid(NewCollection, request.data)
        ids = [other for other in dict.fromkeys(given.pop("synsets", [])) if other != pk]
        more = {s.pk: s for s in synset.project.synsets.visible().filter(pk__in=bulk.among(ids))}
        if unknown := [other for other in ids if other not in more]:
            raise InputError(f"synsets: this project has no synset {unknown[0]}.")
        labels = [(example["image"], example["label"]) for example in given.pop("examples", [])]
        examples = {image: answer.choice_id or 0 for image, answer in resolve_answers(synset, labels)}
        if 0 in examples.values():
            raise InputError("examples: each needs one of the synset's choices as its label.")
        synsets = [synset, *(more[other] for other in ids)]
        opened = controls.start(synsets, user=user_of(request), examples=examples, **given)
        return _reply(request, opened, 201)


class ProjectCollections(APIView):
    @extend_schema(parameters=[PageQuery], responses=paged(CollectionSerializer))
    def get(self, request: Request, pk: int) -> Response:
        """A project's collections."""
        project = fetch_project(request, pk, Role.ADMIN)
        return page_of_rows(request, project.collections.all(), CollectionSerializer)


class CollectionDetail(APIView):
    @extend_schema(responses=CollectionSerializer)
    def get(self, request: Request, pk: int) -> Response:
        """A collection's settings and progress."""
        return _reply(request, _collection(request, pk))

    @extend_schema(request=CollectionChange, responses=CollectionSerializer)
    def patch(self, request: Request, pk: int) -> Response:
        """Change its settings, or pause, resume or end it. Raising a limit that ended it opens it again."""
        collection = _collection(request, pk)
        controls.change(collection, **valid(CollectionChange, request.data, partial=True))
        return _reply(request, collection)

    @extend_schema(responses={202: Accepted})
    def delete(self, request: Request, pk: int) -> Response:
        """Withdraw it, with all its votes. The list of its workers stays, to pay them by."""
        return accepted(controls.withdraw(_collection(request, pk), user=user_of(request)))


class CollectionLink(APIView):
    @extend_schema(request=None, responses=CollectionSerializer)
    def post(self, request: Request, pk: int) -> Response:
        """Replace the link. The old one stops working at once."""
        collection = _collection(request, pk)
        controls.replace_link(collection)
        return _reply(request, collection)


class Participants(APIView):
    @extend_schema(
        parameters=[ParticipantQuery],
        responses={
            (200, "application/json"): paged(ParticipantSerializer),
            (200, "text/csv"): OpenApiTypes.STR,
        },
    )
    def get(self, request: Request, pk: int) -> HttpResponseBase:
        """Each worker's votes, time, checks and completion."""
        collection = _collection(request, pk)
        if valid(ParticipantQuery, request.query_params)["format"] == "csv":
            return download(participants.pay_sheet(collection), f"{collection} workers", "csv")
        return page_of_rows(request, participants.of(collection), ParticipantSerializer)


class ParticipantDetail(APIView):
    @extend_schema(request=Blocking, responses=ParticipantSerializer)
    def patch(self, request: Request, pk: int) -> Response:
        """Block a worker, let a stopped one go on, or withdraw their votes."""
        participant = fetch(request, Participant.objects.all(), pk, Role.ADMIN)
        if not (given := valid(Blocking, request.data)):
            raise InputError("Send blocked, excluded or both.")
        if "blocked" in given:
            participants.block(participant, given["blocked"])
        if "excluded" in given:
            participants.exclude(participant, given["excluded"], user=user_of(request))
        return Response(ParticipantSerializer(participants.of(participant.collection).get(pk=pk)).data)


class ParticipantErasure(APIView):
    @extend_schema(request=None, responses={202: Accepted})
    def post(self, request: Request, pk: int) -> Response:
        """Erase a worker's outside id from the project, and keep their votes."""
        participant = fetch(request, Participant.objects.all(), pk, Role.ADMIN)
        job = participants.erase(participant.project, [participant.worker_id], user=user_of(request))
        return accepted(job)
