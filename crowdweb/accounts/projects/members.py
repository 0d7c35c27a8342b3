"""Changing who is in a project, and inviting people to it."""

import secrets
from datetime import timedelta

from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from aggregation import InputError
from crowdweb.accounts import passwords, users
from crowdweb.accounts.models import User, digest
from crowdweb.accounts.projects.access import role_in
from crowdweb.accounts.projects.models import Invitation, Member, Project, Role

DAYS, MAX_DAYS = 7, 30
DEAD_LINK = "This invitation was used, was revoked or has expired. Ask an admin of the project for a new one."


@transaction.atomic
def set_role(member: Member, role: Role | None, by: User) -> None:
    """With None, the member is removed. An admin may do this, and anybody may leave."""
    # One change at a time, or two admins could each leave the project to the other.
    member.project.lock()
    row = Member.objects.filter(pk=member.pk)
    before = row.values_list("role", flat=True).first()
    if before is None:
        raise InputError(f"{member.user} is no longer a member.")
    if role_in(by, member.project) != Role.ADMIN and (member.user != by or role is not None):
        raise PermissionDenied("Only an admin manages members.")
    if member.user == by and role is not None and role > before:
        raise PermissionDenied("Nobody raises their own role.")
    if before == Role.ADMIN and role != Role.ADMIN:
        if not member.project.members.filter(role=Role.ADMIN, user__is_active=True).exclude(pk=member.pk):
            raise InputError(f"{member.user} is the project's last admin. Make somebody else an admin first.")
        member.project.invitations.filter(created_by=member.user).delete()
    if role is None:
        row.delete()
    else:
        member.role = role
        member.save(update_fields=["role"])


def invite(
    project: Project, role: Role, by: User, note: str = "", days: int = DAYS, secret: str = ""
) -> tuple[Invitation, str]:
    """An invitation and its link's secret, which can't be read again."""
    secret, now = secret or secrets.token_urlsafe(32), timezone.now()
    project.invitations.filter(expires__lte=now).delete()
    invitation = project.invitations.create(
        role=role, note=note, digest=digest(secret), created_by=by, expires=now + timedelta(days=days)
    )
    return invitation, secret


def open_invitations() -> QuerySet[Invitation]:
    """A link is good only while whoever made it could make it again."""
    still_admin = Member.objects.filter(
        project=OuterRef("project"), user=OuterRef("created_by"), role=Role.ADMIN
    )
    return Invitation.objects.select_related("project", "created_by").filter(
        Q(created_by__is_superuser=True) | Exists(still_admin),
        created_by__is_active=True,
        project__deleted=None,
        expires__gt=timezone.now(),
    )


def find(secret: str) -> Invitation | None:
    return open_invitations().filter(digest=digest(secret)).first()


@transaction.atomic
def accept(secret: str, user: User) -> Member:
    """Join. A link never changes a member's role, so nobody can raise their own with one."""
    invitation = find(secret)
    if invitation is None:
        raise InputError(DEAD_LINK)
    invitation.project.lock()
    if invitation.project.members.filter(user=user).exists():
        raise InputError("You are already a member. The link still works for somebody else.")
    if not Invitation.objects.filter(pk=invitation.pk).delete()[0]:
        raise InputError(DEAD_LINK)
    return invitation.project.members.create(user=user, role=invitation.role)


def accept_as_new(secret: str, username: str, password: str) -> Member:
    """Make an account and join, or do neither. It never touches an account that exists."""
    if find(secret) is None:  # First, or anybody could ask which names are taken.
        raise InputError(DEAD_LINK)
    passwords.check(password, User(username=users.clean_name(username)))
    with transaction.atomic():
        member = accept(secret, users.create(username, password))
        User.objects.filter(pk=member.user_id).update(invited_to_vote=member.role == Role.ANNOTATOR)
    return member
