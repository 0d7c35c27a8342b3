"""The routes that a collection's link opens."""

from typing import Any

from django.db.models import Sum
from django.http import Http404, HttpResponse
from django.urls import reverse
from django.utils.cache import patch_cache_control
from drf_spectacular.extensions import OpenApiAuthenticationExtension
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.authentication import TokenAuthentication
from rest_framework.exceptions import AuthenticationFailed, NotAuthenticated
from rest_framework.permissions import AllowAny
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from aggregation import InputError
from crowdweb.accounts.models import User
from crowdweb.collecting import answering, briefing, joining, leasing, pictures, throttling
from crowdweb.collecting.models import SKIPS, CollectionSynset, Example, Purpose, State, Stop, WorkerToken
from crowdweb.core.api import Id, ImageKey, valid
from crowdweb.synsets.models import Image

MOST_ANSWERS, MOST_BYTES = 500, 2**18
#: Prolific's names for the parameters of a study's address.
PROLIFIC = {"worker": "PROLIFIC_PID", "study": "STUDY_ID", "session": "SESSION_ID"}


class Joining(serializers.Serializer):
    worker = ImageKey(max_length=100, required=False, allow_blank=True, help_text="A name, or an outside id.")
    study = serializers.CharField(max_length=100, required=False, allow_blank=True)
    session = serializers.CharField(max_length=100, required=False, allow_blank=True)
    consent = serializers.BooleanField(
        required=False, help_text="Needed if the collection has a consent text."
    )


class Joined(serializers.Serializer):
    token = serializers.CharField(help_text="Send it as `Authorization: Bearer TOKEN`.")


class NextQuery(serializers.Serializer):
    briefed = serializers.CharField(required=False, help_text="A briefing's `version`, not to get it again.")


class LeasedTask(serializers.Serializer):
    task = serializers.IntegerField()
    picture = serializers.CharField(help_text="An address. One on this server needs the token.")
    revision = serializers.IntegerField(help_text="To send with the answer. 0 unless one was taken back.")


class NextTasks(serializers.Serializer):
    tasks = LeasedTask(many=True, help_text="If there are none and it is not `done`, ask again soon.")
    choices = serializers.ListField(child=serializers.CharField())
    done = serializers.BooleanField()
    paused = serializers.BooleanField()
    practice = serializers.BooleanField(help_text="Whether these tasks are practice, which gets feedback.")
    answered = serializers.IntegerField()
    at_most = serializers.IntegerField(help_text="How many this worker could be asked in all.")
    briefing = serializers.DictField(required=False, help_text="Instructions, examples and definitions.")
    completion_code = serializers.CharField(required=False, help_text="Once `done`.")
    return_url = serializers.CharField(required=False, help_text="Once `done`.")


class TaskAnswer(serializers.Serializer):
    task = Id()
    label = serializers.CharField(required=False, trim_whitespace=False)  # type: ignore[assignment]
    skip = serializers.ChoiceField(
        [skip.value for skip in SKIPS], required=False, help_text="In place of a label."
    )
    undo = serializers.BooleanField(
        default=False, help_text="Takes the answer back. It needs a higher revision."
    )
    revision = serializers.IntegerField(
        default=0,
        min_value=0,
        max_value=1000,
        help_text="Raise it to change an answer, for two minutes after.",
    )
    seconds = serializers.FloatField(
        required=False, help_text="How long it took. By default, the server's estimate."
    )

    def validate_seconds(self, seconds: float) -> float:
        if not 0 <= seconds < 10**7:
            raise serializers.ValidationError("That is not a duration.")
        return seconds

    def validate(self, given: dict[str, Any]) -> answering.Answer:
        undo = given.pop("undo")
        if ("label" in given) + ("skip" in given) + undo != 1:
            raise serializers.ValidationError("Send one of label, skip and undo.")
        if undo and not given["revision"]:
            raise serializers.ValidationError("An undo needs a higher revision than its answer had.")
        return answering.Answer(**given)


class Feedback(serializers.Serializer):
    task = serializers.IntegerField()
    label = serializers.CharField()  # type: ignore[assignment]


class AnswersReceipt(serializers.Serializer):
    accepted = serializers.IntegerField(help_text="How many were not repeats.")
    feedback = Feedback(many=True, help_text="The expert's labels, for practice only.")


class DoorView(APIView):
    """Strangers reach these, so nothing large is even read."""

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        size = str(request.META.get("CONTENT_LENGTH", ""))
        if size.isdecimal() and int(size) > MOST_BYTES:
            raise InputError(f"The request is larger than {MOST_BYTES:,} bytes.")
        super().initial(request, *args, **kwargs)


class Join(DoorView):
    permission_classes = [AllowAny]
    throttle_classes = [throttling.Joins, throttling.JoinsInAnHour]

    def perform_authentication(self, request: Request) -> None:
        """Put off, since only a collection for members looks at who is signed in."""

    @extend_schema(request=Joining, responses={201: Joined}, auth=[{}, {"tokenAuth": []}])  # type: ignore[list-item]
    def post(self, request: Request, link: str) -> Response:
        """Join a collection as a worker. Only one for members needs an account's token."""
        collection = joining.find(link)
        given = {field: request.GET[name] for field, name in PROLIFIC.items() if name in request.GET}
        if not isinstance(request.data, dict):
            raise InputError("Send an object, or nothing.")
        user = request.user if collection.members_only else None
        if user is not None and not isinstance(user, User):
            raise NotAuthenticated(
                "This collection is for members only. Sign in, or send your account's token."
            )
        token = joining.join(collection, user=user, **valid(Joining, given | dict(request.data.items())))
        return Response({"token": token}, status=201, headers={"Cache-Control": "no-store"})


class WorkerBearer(TokenAuthentication):
    keyword = "Bearer"

    def authenticate_credentials(self, key: str) -> tuple[None, WorkerToken]:
        if (token := joining.token_of(key)) is None:
            raise AuthenticationFailed("This is not a worker's token. Join the collection to get one.")
        return None, token


class WorkerBearerScheme(OpenApiAuthenticationExtension):
    target_class = WorkerBearer
    name = "workerToken"

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer", "description": "A worker's, from `collect/LINK/join/`."}


class WorkerView(DoorView):
    authentication_classes = [WorkerBearer]
    throttle_classes: list[Any] = [throttling.PerWorker]
    token: WorkerToken

    def check_permissions(self, request: Request) -> None:
        token, link = request.auth, self.kwargs["link"]
        if not isinstance(token, WorkerToken) or token.participant.collection.link != link:
            joining.find(link)
            raise NotAuthenticated("Join this collection first, and send the token that you get.")
        self.token = token
        if token.participant.collection.members_only:
            joining.check_member(token.participant.collection, token.user)


class Next(WorkerView):
    @extend_schema(parameters=[NextQuery], responses=NextTasks)
    def get(self, request: Request, link: str) -> Response:
        """Lease tasks. Those not yet answered come again, until two minutes pass with no answer."""
        participant = self.token.participant
        collection, offer = participant.collection, leasing.next_tasks(participant)
        parts = collection.parts.filter(synset__snapshot__isnull=False)
        part = offer.part or parts.select_related("synset__snapshot").order_by("pk").first()
        reply: dict[str, Any] = {
            "tasks": [],
            "choices": part.synset.current.choice_names if part else [],
            "done": offer.done,
            "paused": collection.state == State.PAUSED,
            "practice": any(task.purpose == Purpose.PRACTICE for task in offer.tasks),
            "answered": participant.answers,
            "at_most": self._at_most(),
        }
        if offer.done:
            reply |= briefing.farewell(participant)
        if part and offer.tasks:
            images = part.synset.images_by_id(task.image_id for task in offer.tasks)
            reply["tasks"] = [
                {
                    "task": task.pk,
                    "picture": self._address(images.get(task.image_id), "api:task-picture", task.pk),
                    "revision": task.revision,
                }
                for task in offer.tasks
            ]
            if request.GET.get("briefed") != briefing.version(collection, part.synset, part.instructions):
                reply["briefing"] = self._briefing(part)
        return Response(reply, headers={"Cache-Control": "no-store"})

    def _at_most(self) -> int:
        collection = self.token.participant.collection
        images = collection.parts.aggregate(images=Sum("images", default=0))["images"]
        return min(images, collection.votes_per_worker or images, collection.budget or images)

    def _briefing(self, part: CollectionSynset) -> dict[str, Any]:
        examples = list(part.examples.order_by("pk").values_list("image", "choice", "pk"))
        numbers = {image: pk for image, _, pk in examples}
        return briefing.briefing(
            self.token.participant.collection,
            part.synset,
            part.instructions,
            (example[:2] for example in examples),
            lambda image: self._address(image, "api:example-picture", numbers[image.pk]),
        )

    def _address(self, image: Image | None, route: str, number: int) -> str:
        if image and not image.picture_id and image.remote_url:
            return image.remote_url
        return self.request.build_absolute_uri(reverse(route, args=[self.kwargs["link"], number]))


class Answers(WorkerView):
    @extend_schema(request=TaskAnswer(many=True), responses=AnswersReceipt)
    def post(self, request: Request, link: str) -> Response:
        """Answer tasks: all are taken, or none. Sending an answer twice counts once."""
        if isinstance(request.data, list) and len(request.data) > MOST_ANSWERS:
            raise InputError(f"Send at most {MOST_ANSWERS} answers at a time.")
        receipt = answering.submit(self.token, valid(TaskAnswer, request.data, many=True))
        feedback = [{"task": task, "label": label} for task, label in receipt.feedback.items()]
        return Response({"accepted": receipt.accepted, "feedback": feedback})


class TaskPicture(WorkerView):
    throttle_classes = [throttling.Pictures]

    @extend_schema(responses={(200, "image/*"): OpenApiTypes.BINARY})
    def get(self, request: Request, link: str, pk: int) -> HttpResponse:
        """The picture of one of your own tasks, without its name or metadata."""
        return self.picture_of(
            self.token.participant.tasks.select_related("part__synset").filter(pk=pk).first()
        )

    def picture_of(self, row: Any) -> HttpResponse:
        participant = self.token.participant
        allowed = row and participant.stopped != Stop.BLOCKED and not participant.collection.withdrawn
        image = row.part.synset.images_by_id([row.image_id]).get(row.image_id) if allowed else None
        if image is None or image.picture is None:
            raise Http404("There is no such picture among yours.")
        response = HttpResponse(*pictures.for_worker(image.picture))
        patch_cache_control(response, private=True, max_age=600)
        response["Vary"] = "Authorization"
        return response


class ExamplePicture(TaskPicture):
    @extend_schema(responses={(200, "image/*"): OpenApiTypes.BINARY})
    def get(self, request: Request, link: str, pk: int) -> HttpResponse:
        """A picture of the instructions."""
        examples = Example.objects.filter(part__collection=self.token.participant.collection_id)
        return self.picture_of(examples.select_related("part__synset").filter(pk=pk).first())
