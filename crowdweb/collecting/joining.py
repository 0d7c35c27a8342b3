"""The door: joining a collection by its link, and being known by a token afterwards.

A stranger is known by their browser, never by their name, which anybody can type.
"""

import copy
import secrets
from functools import lru_cache
from itertools import chain, count

from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.db.models import Q
from django.http import Http404
from django.utils import timezone

from aggregation import InputError
from crowdweb.accounts.models import User, digest
from crowdweb.accounts.projects.access import role_in
from crowdweb.accounts.projects.models import Project
from crowdweb.collecting import claims
from crowdweb.collecting.models import Collection, Participant, State, WorkerToken
from crowdweb.synsets.models import Worker

DEAD_LINK = "This link is unknown or has been replaced. Ask whoever sent it for the current one."
MEMBERS_ONLY = "This collection is only for the project's members. Ask its admin for an invitation."
#: The token of all who come after the end. It is nobody's, and `next` says that there is no more to do.
TOO_LATE = "cww_ended"


def find(link: str) -> Collection:
    collection = Collection.objects.filter(link=link, project__deleted=None).first()
    if collection is None:
        raise Http404(DEAD_LINK)
    return collection


def check_member(collection: Collection, user: User | None) -> None:
    if collection.members_only and not (
        user and user.is_active and role_in(user, collection.project) is not None
    ):
        raise PermissionDenied(MEMBERS_ONLY)


@transaction.atomic
def join(
    collection: Collection,
    worker: str = "",
    *,
    user: User | None = None,
    signed_in: bool = False,
    browser: str = "",
    consent: bool = False,
    study: str = "",
    session: str = "",
) -> str:
    """A new token. `browser` is the secret in a stranger's cookie, and `signed_in` says that a member has no token."""
    check_member(collection, user)
    if collection.consent and not consent:
        raise InputError(
            "This collection asks for consent first. Its page shows the text; send consent: true."
        )
    name, browser = (user.username, "") if user else (worker, browser and digest(browser))
    known = _known_worker(collection, name, user, browser, session)
    sessions = collection.participants.filter(worker=known).order_by("pk")
    participant = (sessions.filter(study=study, session=session) if study or session else sessions).last()
    if participant is None and collection.state == State.DONE:
        return TOO_LATE
    if participant is None:
        details = {"name": name, "browser": browser, "study": study, "session": session}
        for earlier in sessions.filter(superseded=False):
            details |= {"stopped": earlier.stopped}
            _supersede(earlier)
        participant, _ = collection.participants.get_or_create(
            worker_id=known or _new_worker(collection, name), superseded=False, defaults=details
        )
    secret = f"cww_{secrets.token_urlsafe(32)}"
    participant.tokens.create(digest=digest(secret), user=user, needs_sign_in=signed_in)
    return secret


def _known_worker(
    collection: Collection, name: str, user: User | None, browser: str, session: str
) -> int | None:
    earlier = Participant.objects.filter(collection__project=collection.project_id, erased=False).order_by(
        "pk"
    )
    if user:
        User.objects.select_for_update(no_key=True).get(pk=user.pk)  # Two tabs must find one worker.
        if own := earlier.filter(tokens__user=user).last():
            return own.worker_id
        # A lab's imported votes go on under their raters' names, but a stranger's don't.
        worker = Worker.ensure(collection.project_id, [name]).ids[name]
        return None if earlier.filter(worker=worker).exists() else worker
    same = (
        earlier.filter(Q(collection=collection) | Q(name=name), browser=browser).last() if browser else None
    )
    if same is None and name and session:
        # Prolific's id with a new session is the same person, once their other sessions are over.
        others = collection.participants.filter(name=name, superseded=False).exclude(
            session__in=["", session]
        )
        same = others.exclude(finished=None).order_by("pk").first()
        if same and collection.participants.filter(worker=same.worker_id, session=session).exists():
            return None
    return same and same.worker_id


def _new_worker(collection: Collection, name: str) -> int:
    """Under the name if nobody in the project has it, and otherwise with a number."""
    name = name or f"worker-{secrets.token_hex(5)}"
    keys = (f"{name} ({number if number < 10 else secrets.token_hex(3)})" for number in count(2))
    made = (Worker.ensure(collection.project_id, [key]).created for key in chain([name], keys))
    return next(filter(None, made))[0]


def _supersede(participant: Participant) -> None:
    participant.lock()
    participant.collection.lock()
    claims.release(participant)
    participant.superseded, participant.finished = True, participant.finished or timezone.now()
    participant.save(update_fields=["superseded", "finished"])


def token_of(secret: str) -> WorkerToken | None:
    """With its participant and their collection, in one query."""
    for participant in Participant.objects.raw(
        f"SELECT p.*, t.user_id, t.needs_sign_in, c.stamp FROM {WorkerToken._meta.db_table} t "
        f"JOIN {Participant._meta.db_table} p ON p.id = t.participant_id "
        f"JOIN {Collection._meta.db_table} c ON c.id = p.collection_id "
        f"JOIN {Project._meta.db_table} r ON r.id = c.project_id WHERE t.digest = %s AND r.deleted IS NULL",
        [digest(secret)],
    ):
        found = vars(participant)
        participant.collection = copy.copy(_settings(participant.collection_id, found["stamp"]))
        return WorkerToken(
            participant=participant, user_id=found["user_id"], needs_sign_in=found["needs_sign_in"]
        )
    return None


@lru_cache(maxsize=256)
def _settings(pk: int, stamp: str) -> Collection:
    return Collection.objects.get(pk=pk)
