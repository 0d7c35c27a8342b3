from crowdweb.accounts.models import User
from crowdweb.accounts.projects import members
from crowdweb.accounts.projects.models import Role
from tests.routes.table import Route, of_project


def of_member(world):
    return [world.project.members.create(user=User.objects.create_user("member"), role=Role.VIEWER).pk]


def of_invitation(world):
    return [members.invite(world.project, Role.VIEWER, world.admin)[0].pk]


def of_link(world, role=Role.VIEWER):
    """To a project that none of the cast is in."""
    return [members.invite(type(world.project).objects.create(name="New"), role, world.superuser)[1]]


def newcomer(world):
    return {"username": "newcomer", "password": "purple otter 9", "again": "purple otter 9"}


ROUTES = [
    Route("project-settings", "admin", of_project),
    Route("project-settings", "admin", of_project, "post", lambda w: {"name": "Beasts"}),
    Route("members", "viewer", of_project),
    Route("members", "admin", of_project, "post", lambda w: {"role": Role.EXPERT.value}),
    Route("member-role", "admin", of_member, "post", lambda w: {"role": Role.EXPERT.value}),
    Route("member-remove", "admin", of_member, "post"),
    Route("invitation-revoke", "admin", of_invitation, "post"),
    Route("invitation", "anonymous", of_link),
    Route("invitation", "anonymous", of_link, "post", newcomer),
    Route("api:projects", "outsider"),
    Route("api:projects", "outsider", method="post", data=lambda w: {"name": "Plants"}, annotators=False),
    Route("api:members", "viewer", of_project),
    Route("api:member", "admin", of_member, "patch", lambda w: {"role": "expert"}),
    Route("api:member", "admin", of_member, "delete"),
    Route("api:invitations", "admin", of_project),
    Route("api:invitations", "admin", of_project, "post", lambda w: {"role": "expert"}),
    Route("api:invitation", "admin", of_invitation, "delete"),
    Route("api:annotators", "viewer", of_project),
    Route("api:annotator-invitations", "admin", of_project),
    Route("api:annotator-invitations", "admin", of_project, "post"),
    Route(
        "api:annotator-accept",
        "anonymous",
        method="post",
        data=lambda w: {
            "secret": of_link(w, Role.ANNOTATOR)[0],
            "username": "new",
            "password": "purple otter 9",
        },
    ),
    Route(
        "api:invitation-accept",
        "anonymous",
        method="post",
        data=lambda w: {"secret": of_link(w)[0], "username": "newcomer", "password": "purple otter 9"},
    ),
]
