"""Starting a project."""

from django.core.exceptions import PermissionDenied
from django.db import transaction

from crowdweb.accounts.models import User
from crowdweb.accounts.projects.access import only_votes
from crowdweb.accounts.projects.models import Member, Project, Role


@transaction.atomic
def create(name: str, admin: User | None, description: str = "") -> Project:
    if admin and only_votes(admin):
        raise PermissionDenied("An annotator's account can only vote. Ask an admin for another role.")
    project = Project.objects.create(name=name, description=description)
    if admin:
        Member.objects.create(project=project, user=admin, role=Role.ADMIN)
    return project
