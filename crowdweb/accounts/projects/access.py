"""Who may do what. Every page and route gets its object through `fetch`."""

from dataclasses import dataclass
from typing import Any, TypeVar

from django.core.exceptions import PermissionDenied
from django.db.models import Model, QuerySet
from django.http import Http404, HttpRequest

from crowdweb.accounts.models import User
from crowdweb.accounts.projects.models import Member, Project, Role

M = TypeVar("M", bound=Model)


@dataclass(frozen=True)
class Access:
    """Templates see this as `request.access`."""

    project: Project
    role: Role

    @property
    def expert(self) -> bool:
        return self.role >= Role.EXPERT

    @property
    def admin(self) -> bool:
        return self.role >= Role.ADMIN


def user_of(request: HttpRequest) -> User:
    if not isinstance(request.user, User):
        raise PermissionDenied("Sign in first.")
    return request.user


def projects_of(user: User) -> QuerySet[Project]:
    """The projects that a user may read."""
    if user.is_superuser:
        return Project.objects.all()
    return Project.objects.filter(members__user=user, members__role__gte=Role.VIEWER)


def only_votes(user: User) -> bool:
    """Whether this is an annotator's account, which starts no project. Leaving the project does not change that."""
    roles = set(user.memberships.values_list("role", flat=True))
    return not user.is_superuser and (roles == {Role.ANNOTATOR} if roles else user.invited_to_vote)


def role_in(user: User, project: Project) -> Role | None:
    if user.is_superuser:
        return Role.ADMIN
    role = Member.objects.filter(project=project, user=user).values_list("role", flat=True).first()
    return None if role is None else Role(role)


def fetch(request: HttpRequest, rows: QuerySet[M], pk: int, needed: Role) -> M:
    """A project, or a row that has a `project`, for a member with at least this role.

    To outsiders it does not exist.
    """
    found: Any = rows.filter(pk=pk).first()
    project = found if isinstance(found, Project | None) else found.project
    role = None if project is None or project.deleted else role_in(user_of(request), project)
    if project is None or role is None:
        raise Http404(f"There is no such {rows.model._meta.verbose_name} in your projects.")
    if role < needed:
        raise PermissionDenied(f"This needs the {needed.label} role, and yours here is {role.label}.")
    request.access = Access(project, role)  # type: ignore[attr-defined]
    return found


def fetch_project(request: HttpRequest, pk: int, role: Role = Role.VIEWER) -> Project:
    return fetch(request, Project.objects.all(), pk, role)


def fetch_to_remove(request: HttpRequest, pk: int) -> Member:
    """A member, for an admin or for themselves."""
    own = Member.objects.filter(pk=pk, user=user_of(request)).exists()
    return fetch(request, Member.objects.all(), pk, Role.ANNOTATOR if own else Role.ADMIN)
