"""Starting a project."""

from django.db import transaction

from crowdweb.accounts.models import User
from crowdweb.accounts.projects.models import Member, Project, Role


@transaction.atomic
def create(name: str, admin: User | None, description: str = "") -> Project:
    project = Project.objects.create(name=name, description=description)
    if admin:
        Member.objects.create(project=project, user=admin, role=Role.ADMIN)
    return project
