"""The door: joining a collection by its link, being known by a token afterwards, and the code at the end.

A stranger is known by their browser, never by their name, which anybody can type.
"""

import copy
import secrets
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from itertools import count
from typing import Any
from urllib.parse import urlencode

from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.http import Http404
from django.utils import timezone

from aggregation import InputError
from aggregation.quality import GIVEN
from crowdweb.accounts.models import User, digest
from crowdweb.accounts.projects.access import role_in
from crowdweb.accounts.projects.models import Project
from crowdweb.collecting import limits
from crowdweb.collecting.models import Collection, State
from crowdweb.collecting.workers.models import Participant, Stop, WorkerToken
from crowdweb.core import sql
from crowdweb.synsets.models import Worker

DEAD_LINK = "This link is unknown or has been replaced. Ask whoever sent it for the current one."
MEMBERS_ONLY = "This collection is only for the project's members. Ask its admin for an invitation."
#: The token of all who come after the end. It is nobody's, and `next` says that there is no more to do.
TOO_LATE = "cww_ended"
_PROLIFIC = "https://app.prolific.com/submissions/complete"
_LIVING = f"(SELECT deleted FROM {Project._meta.db_table} WHERE id = project_id) IS NULL"


def find(link: str) -> Collection:
    for collection in sql.select(Collection, f"link = %s AND {_LIVING}", [link]):
        return collection
    raise Http404(DEAD_LINK)


def check_member(collection: Collection, user: User | None) -> None:
    if not collection.members_only:
        return
    if not (user and user.is_active) or role_in(user, collection.project) is None:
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
    known = _known_member(collection, user) if user else _known_stranger(collection, name, browser, session)
    earlier = list(collection.participants.filter(worker=known).order_by("-pk")) if known else []
    same = (one for one in earlier if not (study or session) or (study, session) == (one.study, one.session))
    if (participant := next(same, None)) is None:
        if collection.state == State.DONE:
            return TOO_LATE
        participant = Participant(
            collection=collection, name=name, browser=browser, study=study, session=session
        )
        participant.worker_id = known or _new_worker(collection, name)
        if earlier:
            _supersede(earlier[0])
            participant.stopped, participant.trusted = earlier[0].stopped, earlier[0].trusted
        participant.save()
    secret = f"cww_{secrets.token_urlsafe(32)}"
    participant.tokens.create(digest=digest(secret), user=user, needs_sign_in=signed_in)
    return secret


def _known_stranger(collection: Collection, name: str, browser: str, session: str) -> int | None:
    seen = sql.select(Participant, "browser = %s ORDER BY id DESC LIMIT 200", [browser]) if browser else []
    same = next((one for one in seen if one.collection_id == collection.pk), None)
    same = same or next((one for one in seen if one.name == name and one.project == collection.project), None)
    if same is None and name and session:
        # Prolific's id with a new session is the same person, once their other sessions are over.
        over = collection.participants.filter(name=name, superseded=False, finished__isnull=False)
        same = over.exclude(session__in=["", session]).order_by("pk").first()
        if same and collection.participants.filter(worker=same.worker_id, session=session).exists():
            return None
    if same:  # Two tabs must find one session.
        Worker.objects.select_for_update(no_key=True).get(pk=same.worker_id)
    return same.worker_id if same else None


def _known_member(collection: Collection, user: User) -> int | None:
    User.objects.select_for_update(no_key=True).get(pk=user.pk)  # Two tabs must find one worker.
    earlier = Participant.objects.filter(collection__project=collection.project_id, erased=False)
    if own := earlier.filter(tokens__user=user).order_by("pk").last():
        return own.worker_id
    # A lab's imported votes go on under their raters' names, but a stranger's don't.
    worker = Worker.ids_by_key(collection.project_id, [user.username]).get(user.username)
    return None if earlier.filter(worker=worker).exists() else worker


def _new_worker(collection: Collection, name: str) -> int:
    """Under the name if nobody in the project has it, and otherwise with a number. A data set's is always taken."""
    name = name or f"worker-{secrets.token_hex(5)}"
    for number in count(1):
        key = name if number == 1 else f"{name} ({number if number < 10 else secrets.token_hex(3)})"
        if key != GIVEN and (made := Worker.ensure(collection.project_id, [key]).created):
            break
    return made[0]


def _supersede(participant: Participant) -> None:
    participant.lock()
    participant.collection.lock()
    limits.release(participant)
    participant.superseded, participant.finished = True, participant.finished or timezone.now()
    participant.save(update_fields=["superseded", "finished"])


@dataclass
class Visit:
    """Who has sent a token."""

    participant: Participant
    token: WorkerToken
    #: The rows of the statement that `visit` was given.
    found: list[Any]


def visit(secret: str, also: Callable[[int], sql.Statement] | None = None) -> Visit | None:
    """With the participant's collection. `also` makes a statement from their id, which is sent in the same trip."""
    if not (token := _token(digest(secret))):
        return None
    stamp = f"SELECT stamp FROM {Collection._meta.db_table} WHERE id = collection_id AND {_LIVING}"
    own = f"SELECT {sql.columns(Participant)}, ({stamp}) FROM {Participant._meta.db_table} WHERE id = %s AND NOT erased"
    rows, *more = sql.batch((own, [token.participant_id]), *([also(token.participant_id)] if also else []))
    if not rows or rows[0][-1] is None:
        return None
    participant = sql.load(Participant, rows[0])
    participant.collection = copy.copy(_settings(participant.collection_id, rows[0][-1]))
    return Visit(participant, token, more[0] if more else [])


@lru_cache(maxsize=10_000)
def _token(hashed: str) -> WorkerToken | None:
    """A token never changes. It is deleted only with its participant, or when they are erased."""
    return next(iter(sql.select(WorkerToken, "digest = %s", [hashed])), None)


@lru_cache(maxsize=256)
def _settings(pk: int, stamp: str) -> Collection:
    return Collection.objects.get(pk=pk)


def farewell(participant: Participant) -> dict[str, Any]:
    """Whoever was given a task gets the code, however few there were, unless they are blocked."""
    collection = participant.collection
    told = {"completion_code": "", "return_url": "", "receipt": participant.receipt}
    if participant.receipt and participant.stopped != Stop.BLOCKED:
        code, address = collection.completion_code, collection.return_url
        if code and not address and (participant.study or participant.session):
            address = f"{_PROLIFIC}?{urlencode({'cc': code})}"
        told |= {"completion_code": code, "return_url": address}
    return told | {"withdrawn": collection.withdrawn}
