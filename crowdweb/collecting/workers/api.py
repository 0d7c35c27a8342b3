"""The routes that a collection's link opens."""

import secrets
from functools import cache, cached_property
from typing import Any

from django.conf import settings
from django.contrib.auth import get_user
from django.db import connection
from django.http import Http404, HttpResponse
from django.urls import reverse
from drf_spectacular.extensions import OpenApiAuthenticationExtension
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework.authentication import TokenAuthentication
from rest_framework.exceptions import AuthenticationFailed, NotAuthenticated
from rest_framework.permissions import AllowAny
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from aggregation import InputError
from crowdweb.accounts.models import User
from crowdweb.collecting import briefings
from crowdweb.collecting.briefings import Question
from crowdweb.collecting.models import Collection, CollectionSynset, Example, Purpose, State
from crowdweb.collecting.workers import answers, leases, pictures, sessions, throttles
from crowdweb.collecting.workers import serializers as shapes
from crowdweb.collecting.workers.models import SKIPS, Participant, Stop, Task, TaskState
from crowdweb.core import sql
from crowdweb.core.api import MAX_ID, PageQuery, page, paged, refuse_unknown, valid
from crowdweb.experts.answers import KEYED_CHOICES
from crowdweb.synsets.models import Image, Picture
from crowdweb.synsets.tags.likely import likely_tags

BROWSER_COOKIE = "crowdweb_worker"
_NO_STORE = {"Cache-Control": "no-store"}
MOST_ANSWERS, MOST_BYTES = 500, 2**18
#: Prolific's names for the parameters of a study's address.
PROLIFIC = {"worker": "PROLIFIC_PID", "study": "STUDY_ID", "session": "SESSION_ID"}


class DoorView(APIView):
    """Strangers reach these, so nothing large is even read."""

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        size = str(request.META.get("CONTENT_LENGTH", ""))
        if size.isdecimal() and int(size) > MOST_BYTES:
            raise InputError(f"The request is larger than {MOST_BYTES:,} bytes.")
        super().initial(request, *args, **kwargs)


class Join(DoorView):
    permission_classes = [AllowAny]
    throttle_classes = [throttles.Joins, throttles.JoinsInAnHour]

    @cached_property
    def collection(self) -> Collection:
        return sessions.find(self.kwargs["link"])

    def perform_authentication(self, request: Request) -> None:
        """Put off, since only a collection for members looks at who is signed in."""

    @extend_schema(request=shapes.Joining, responses={201: shapes.Joined}, auth=[{}, {"tokenAuth": []}])  # type: ignore[list-item]
    def post(self, request: Request, link: str) -> Response:
        """Join a collection as a worker. Only one for members needs an account's token.

        A name that is taken gets a number. Whoever sends back the reply's cookie is the same worker again.
        """
        collection = self.collection
        given = {field: request.GET[name] for field, name in PROLIFIC.items() if name in request.GET}
        if not isinstance(request.data, dict):
            raise InputError("Send an object, or nothing.")
        user = request.user if collection.members_only else None
        if user is not None and not isinstance(user, User):
            raise NotAuthenticated(
                "This collection is for members only. Sign in, or send your account's token."
            )
        browser = request.COOKIES.get(BROWSER_COOKIE) or secrets.token_urlsafe(32)
        given = valid(shapes.Joining, given | dict(request.data.items()))
        signed_in = user is not None and request.auth is None
        token = sessions.join(collection, user=user, signed_in=signed_in, browser=browser, **given)
        response = Response({"token": token}, status=201, headers=_NO_STORE)
        flags: dict[str, Any] = {
            "httponly": True,
            "samesite": "Lax",
            "secure": settings.SESSION_COOKIE_SECURE,
        }
        response.set_cookie(BROWSER_COOKIE, browser, 90 * 86400, path=request.path.split(link)[0], **flags)
        return response


class WorkerBearer(TokenAuthentication):
    keyword = "Bearer"

    def authenticate(self, request: Request) -> Any:
        self.also = (request.parser_context or {})["view"].also
        return super().authenticate(request)

    def authenticate_credentials(self, key: str) -> tuple[None, sessions.Visit | str]:
        if key == sessions.TOO_LATE:
            return None, key
        if (visit := sessions.visit(key, self.also)) is None:
            raise AuthenticationFailed("This is not a worker's token. Join the collection to get one.")
        return None, visit


class WorkerBearerScheme(OpenApiAuthenticationExtension):
    target_class = WorkerBearer
    name = "workerToken"

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer", "description": "A worker's, from `collect/LINK/join/`."}


class WorkerView(DoorView):
    authentication_classes = [WorkerBearer]
    throttle_classes: list[Any] = [throttles.PerWorker]
    participant: Participant
    collection: Collection
    #: Makes a statement to send in the same trip as the token's. See `sessions.visit`.
    also: Any = None

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        # A connection that has died gives a 503, on which a worker's screen asks again. That spares a trip.
        connection.health_check_done = True  # type: ignore[attr-defined]
        super().initial(request, *args, **kwargs)

    def check_permissions(self, request: Request) -> None:
        visit, link = request.auth, self.kwargs["link"]
        if not isinstance(visit, sessions.Visit) or visit.participant.collection.link != link:
            self.collection = sessions.find(link)
            if visit != sessions.TOO_LATE or self.collection.state != State.DONE:
                raise NotAuthenticated("Join this collection first, and send the token that you get.")
            self.participant = Participant(pk=0, collection=self.collection)
            return
        self.participant, self.collection = visit.participant, visit.participant.collection
        if self.collection.members_only:
            member = visit.token.user_id
            if member and visit.token.needs_sign_in and get_user(request._request).pk != member:
                raise NotAuthenticated("You have signed out. Sign in again to go on.")
            sessions.check_member(self.collection, User.objects.filter(pk=member or 0).first())

    def described(self, tasks: list[Task]) -> list[dict[str, Any]]:
        ids = [task.image_id for task in tasks]
        remote = sql.select(Image, f"id IN ({sql.marks(ids)}) AND picture_id IS NULL", ids) if ids else []
        urls = {image.pk: image.remote_url for image in remote}
        own = self.address("api:task-picture", 0).removesuffix("0/")
        return [
            {
                "task": task.pk,
                "picture": urls.get(task.image_id) or f"{own}{task.pk}/",
                "revision": task.revision,
            }
            for task in tasks
        ]

    def briefing(self, question: Question) -> dict[str, Any]:
        def address(image: Image) -> str:
            if not image.picture_id and image.remote_url:
                return image.remote_url
            number = question.part.examples.filter(image=image).values_list("pk", flat=True).first()
            return self.address("api:example-picture", number or 0)

        return briefings.shown(question.synset, question.briefing.content, address)

    def address(self, route: str, number: int) -> str:
        return self.request.build_absolute_uri(reverse(route, args=[self.kwargs["link"], number]))


class Next(WorkerView):
    @extend_schema(parameters=[shapes.NextQuery], responses=shapes.NextTasks)
    def get(self, request: Request, link: str) -> Response:
        """Lease tasks. Those not yet answered come again, until two minutes pass with no answer."""
        participant, collection = self.participant, self.collection
        offer = leases.next_tasks(participant) if participant.pk else leases.Offer(done=True)
        parts = f"SELECT min(id), sum(images) FROM {CollectionSynset._meta.db_table} WHERE collection_id = %s"
        ((first, images),) = sql.rows(parts, [collection.pk])
        question = offer.question or briefings.question(collection, first)
        reply: dict[str, Any] = {
            "tasks": self.described(offer.tasks),
            "choices": question.choice_names if question else [],
            "tags": bool(question and question.tags),
            "done": offer.done,
            "paused": collection.state == State.PAUSED,
            "practice": any(task.purpose == Purpose.PRACTICE for task in offer.tasks),
            "answered": participant.answers,
            "skipped": participant.skips,
            "at_most": min(filter(None, (images, collection.votes_per_worker, collection.budget)), default=0),
        }
        if question and question.tags and len(question.tags.synsets) > KEYED_CHOICES:
            likely = likely_tags(question.synset, [task.image_id for task in offer.tasks])
            names = {tag.pk: tag.name for tag in question.tags.synsets}
            for task, row in zip(offer.tasks, reply["tasks"], strict=True):
                row["likely"] = [names[pk] for pk in likely[task.image_id] if pk in names]
        if offer.done:
            reply |= sessions.farewell(participant)
        if question and offer.tasks and request.GET.get("briefed") != question.briefing.digest:
            reply["briefing"] = self.briefing(question)
        return Response(reply, headers=_NO_STORE)


class Answers(WorkerView):
    @extend_schema(parameters=[PageQuery], responses=paged(shapes.GivenAnswer))
    def get(self, request: Request, link: str) -> Response:
        """Your own answers and skips, the latest task first. To change one, send it with this `revision`."""
        query = valid(PageQuery, request.query_params)
        given = Task.objects.filter(participant=self.participant.pk, state__in=[TaskState.ANSWERED, *SKIPS])
        given = given.exclude(purpose=Purpose.PRACTICE).filter(pk__lt=query.get("cursor", 2**62))
        found = list(given.order_by("-pk")[: query["limit"] + 1])
        tasks, results = found[: query["limit"]], []
        questions = {pk: briefings.question(self.collection, pk) for pk in {task.part_id for task in tasks}}
        before = None
        for task, row in zip(tasks, self.described(tasks), strict=True):
            if question := questions[task.part_id]:
                row |= {"skip": task.state} if task.state in SKIPS else question.said(task.choice_id)
                results.append(row if question is before else row | {"briefing": self.briefing(question)})
                before = question
        response = page(request, results, tasks[-1].pk if len(found) > len(tasks) else None)
        response["Cache-Control"] = "no-store"
        return response

    @extend_schema(request=shapes.TaskAnswer(many=True), responses=shapes.AnswersReceipt)
    def post(self, request: Request, link: str) -> Response:
        """Answer tasks: all are taken, or none. Sending an answer twice counts once."""
        if isinstance(request.data, list) and len(request.data) > MOST_ANSWERS:
            raise InputError(f"Send at most {MOST_ANSWERS} answers at a time.")
        if not self.participant.pk:
            raise InputError("This collection had ended before you came, so it has no task of yours.")
        reader = _answers_reader()
        refuse_unknown(reader.child.fields, request.data)
        outcome = answers.submit(self.participant, reader.run_validation(request.data))
        feedback = [{"task": task, **said} for task, said in outcome.feedback.items()]
        return Response(vars(outcome) | {"feedback": feedback})


@cache
def _answers_reader() -> Any:
    """Building a serializer costs more than storing an answer, and `run_validation` keeps no state."""
    return shapes.TaskAnswer(many=True)


class TaskPicture(WorkerView):
    throttle_classes = [throttles.Pictures]
    #: Finds the image by the address's number and the participant's id.
    image = f"SELECT image_id FROM {Task._meta.db_table} WHERE id = %s AND participant_id = %s"

    def also(self, participant: int) -> sql.Statement:
        shown = f"id = (SELECT picture_id FROM {Image._meta.db_table} WHERE id = ({self.image}))"
        return sql.selection(Picture, shown, [min(self.kwargs["pk"], MAX_ID), participant])

    @extend_schema(responses={(200, "image/*"): OpenApiTypes.BINARY})
    def get(self, request: Request, link: str, pk: int) -> HttpResponse:
        """The picture of one of your own tasks, without its name or metadata."""
        found = request.auth.found if isinstance(request.auth, sessions.Visit) else []
        if not found or self.participant.stopped == Stop.BLOCKED or self.collection.withdrawn:
            raise Http404("There is no such picture among yours.")
        headers = {"Cache-Control": "private, max-age=600", "Vary": "Authorization"}
        return HttpResponse(*pictures.for_worker(sql.load(Picture, found[0])), headers=headers)


class ExamplePicture(TaskPicture):
    image = (
        f"SELECT image_id FROM {Example._meta.db_table} WHERE id = %s AND part_id IN "
        f"(SELECT id FROM {CollectionSynset._meta.db_table} WHERE collection_id = "
        f"(SELECT collection_id FROM {Participant._meta.db_table} WHERE id = %s))"
    )

    @extend_schema(responses={(200, "image/*"): OpenApiTypes.BINARY})
    def get(self, request: Request, link: str, pk: int) -> HttpResponse:
        """A picture of the instructions."""
        return super().get(request, link, pk)
