"""The door: joining a collection by its link, and being known by a token afterwards."""

import secrets

from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.http import Http404

from aggregation import InputError
from crowdweb.accounts.models import User, digest
from crowdweb.accounts.projects.access import role_in
from crowdweb.collecting.models import Collection, WorkerToken
from crowdweb.synsets.models import Worker

DEAD_LINK = "This link is unknown or has been replaced. Ask whoever sent it for the current one."
MEMBERS_ONLY = "This collection is only for the project's members. Ask its admin for an invitation."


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
    consent: bool = False,
    study: str = "",
    session: str = "",
) -> str:
    """A new token. Under a name that exists, it goes on with images that are new to that worker."""
    check_member(collection, user)
    if collection.consent and not consent:
        raise InputError(
            "This collection asks for consent first. Its page shows the text; send consent: true."
        )
    name = user.username if user else worker or f"worker-{secrets.token_hex(5)}"
    worker_id = Worker.ensure(collection.project_id, [name]).ids[name]
    participant, _ = collection.participants.get_or_create(
        worker_id=worker_id, defaults={"study": study, "session": session}
    )
    secret = f"cww_{secrets.token_urlsafe(32)}"
    participant.tokens.create(digest=digest(secret), user=user)
    return secret


def token_of(secret: str) -> WorkerToken | None:
    tokens = WorkerToken.objects.select_related("participant__collection__source")
    return tokens.filter(digest=digest(secret), participant__collection__project__deleted=None).first()
