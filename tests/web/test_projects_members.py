"""Members and invitations."""

import pytest
from django.core.exceptions import PermissionDenied
from django.test import Client
from django.urls import reverse
from django.utils import timezone
from rest_framework.test import APIClient

from crowdweb.accounts.models import User
from crowdweb.accounts.projects import members
from crowdweb.accounts.projects.access import role_in
from crowdweb.accounts.projects.models import Invitation, Member, Project, Role
from tests.conftest import PASSWORD
from tests.releasing import queries, walk

NEW = {"username": "newcomer", "password": "purple otter 9", "again": "purple otter 9"}


def link(project, admin, role=Role.EXPERT):
    return reverse("invitation", args=[members.invite(project, role, admin)[1]])


def member_url(user):
    return reverse("api:member", args=[user.memberships.get().pk])


def test_a_link_is_shown_once_and_makes_one_account(project, admin, viewer, web):
    address = reverse("members", args=[project.pk])
    shown = web(admin).post(address, {"role": Role.EXPERT.value, "note": "<i>student"})
    url = shown.context["secret"]
    secret = url.split("/")[-2]
    assert "no-store" in shown["Cache-Control"] and "<i>" not in shown.text
    assert secret not in str(list(Invitation.objects.values())) + web(admin).get(address).text
    assert "student" not in web(viewer).get(address).text

    newcomer = Client()
    assert newcomer.post(url, NEW)["Location"] == project.get_absolute_url()
    assert newcomer.get(address).context["request"].access.role == Role.EXPERT
    assert Client().post(url, NEW | {"username": "second"}).status_code == 404
    assert not User.objects.filter(username="second").exists()


def test_an_account_that_exists_joins_by_post_only(project, admin, outsider, web):
    url, client = link(project, admin), web(outsider)
    assert "Join as outsider" in client.get(url).text
    assert role_in(outsider, project) is None
    client.post(url)
    assert role_in(outsider, project) == Role.EXPERT


@pytest.mark.parametrize(
    "fault",
    [
        {"username": "outsider"},
        {"username": "OUTSIDER"},
        {"username": "a b"},
        {"again": "other"},
        {"password": "password", "again": "password"},
    ],
)
def test_a_refused_newcomer_changes_nothing_and_takes_over_no_account(project, admin, outsider, fault):
    url = link(project, admin)
    assert Client().post(url, NEW | fault).status_code == 400
    assert (User.objects.count(), project.members.count()) == (2, 1)
    assert User.objects.get(username="outsider").check_password(PASSWORD)
    assert Client().get(url).status_code == 200


@pytest.mark.parametrize("end", ["expired", "revoked", "demoted", "deactivated", "deleted"])
def test_a_link_dies(project, admin, expert, api, end):
    url = link(project, admin)
    if end == "expired":
        Invitation.objects.update(expires=timezone.now())
    elif end == "revoked":
        api(admin).delete(reverse("api:invitation", args=[Invitation.objects.get().pk]))
    elif end == "demoted":
        Member.objects.update(role=Role.EXPERT)
    elif end == "deactivated":
        User.objects.update(is_active=False)
    else:
        Project.objects.update(deleted=timezone.now())
    assert Client().post(url, NEW).status_code == 404


def test_invitations_through_the_api(project, admin, outsider, api):
    client, address = api(admin), reverse("api:invitations", args=[project.pk])
    first, second = (client.post(address, {"role": role}).json() for role in ("viewer", "admin"))
    assert first["link"].endswith(f"/join/{first['secret']}/")
    assert [(row["role"], "secret" in row) for row in walk(client, address)] == [
        ("viewer", False),
        ("admin", False),
    ]
    for bad in ({}, {"role": "owner"}, {"role": 3}, {"role": []}, {"role": "viewer", "days": 31}):
        assert client.post(address, bad).status_code == 400

    accept = reverse("api:invitation-accept")
    assert APIClient().post(accept, {"secret": first["secret"]}).status_code == 400
    account = {name: NEW[name] for name in ("username", "password")}
    assert APIClient().post(accept, {"secret": first["secret"], **account}).status_code == 201
    assert api(outsider).post(accept, {"secret": second["secret"]}).status_code == 201
    roles = {row["username"]: row["role"] for row in walk(client, reverse("api:members", args=[project.pk]))}
    assert roles == {"admin": "admin", "newcomer": "viewer", "outsider": "admin"}


def test_nobody_raises_their_own_role(project, admin, viewer, superuser, api, web):
    assert api(viewer).patch(member_url(viewer), {"role": "admin"}).status_code == 403
    url = link(project, admin, Role.ADMIN)
    assert web(viewer).post(url).status_code == 400
    assert role_in(viewer, project) == Role.VIEWER
    project.members.create(user=superuser, role=Role.VIEWER)
    assert api(superuser).patch(member_url(superuser), {"role": "admin"}).status_code == 403

    # Nor with a link that they made while they were an admin.
    api(admin).patch(member_url(viewer), {"role": "admin"})
    api(viewer).delete(member_url(admin))
    assert web(admin).post(url).status_code == 404


def test_the_last_admin_stays(project, admin, expert, api, web):
    client = api(admin)
    for response in (client.delete(member_url(admin)), client.patch(member_url(admin), {"role": "expert"})):
        assert "last admin" in response.json()["detail"]
    client.patch(member_url(expert), {"role": "admin"})
    User.objects.filter(pk=expert.pk).update(is_active=False)
    assert (
        "last admin"
        in web(admin).post(reverse("member-remove", args=[admin.memberships.get().pk]), follow=True).text
    )
    User.objects.update(is_active=True)
    assert client.delete(member_url(admin)).status_code == 204
    assert client.get(reverse("api:members", args=[project.pk])).status_code == 404


def test_an_admin_who_was_just_demoted_changes_nothing(project, admin, expert, viewer):
    Member.objects.filter(user=admin).update(role=Role.EXPERT)
    with pytest.raises(PermissionDenied):
        members.set_role(viewer.memberships.get(), Role.ADMIN, admin)


def test_anybody_may_leave(project, admin, viewer, web):
    assert web(viewer).post(reverse("member-remove", args=[viewer.memberships.get().pk]))["Location"] == "/"
    assert role_in(viewer, project) is None


def test_queries_do_not_grow_with_the_members(project, admin, superuser, web):
    counts = []
    for size in (1, 6):
        for number in range(size):
            user = User.objects.create_user(f"member-{size}-{number}")
            project.members.create(user=user, role=Role.ADMIN)
            members.invite(project, Role.VIEWER, user)
            superuser.tokens.create(name="script", digest=user.username)
        pages = [reverse("members", args=[project.pk]), reverse("users"), reverse("account")]
        pages += [reverse(f"api:{name}", args=[project.pk]) for name in ("members", "invitations")]
        counts.append([queries(web(superuser), page) for page in pages])
    assert counts[0] == counts[1]


def test_an_annotator_joins_and_is_listed_by_routes_of_their_own(project, admin, api):
    client = api(admin)
    invitations = reverse("api:annotator-invitations", args=[project.pk])
    secret = client.post(invitations, {"note": "Ann"}).json()["secret"]
    assert [row["note"] for row in client.get(invitations).json()["results"]] == ["Ann"]
    assert client.get(reverse("api:invitations", args=[project.pk])).json()["results"] == []

    account = {"secret": secret, "username": "ann", "password": "purple otter 9"}
    assert "annotators/accept/" in client.post(reverse("api:invitation-accept"), account).json()["detail"]
    assert client.post(reverse("api:annotator-accept"), account).status_code == 201

    for route, names in (("api:members", ["admin"]), ("api:annotators", ["ann"])):
        rows = client.get(reverse(route, args=[project.pk])).json()["results"]
        assert [row["username"] for row in rows] == names


def test_an_annotator_finds_neither_the_project_nor_its_synsets(project, synset, admin, outsider, api, web):
    _, secret = members.invite(project, Role.ANNOTATOR, admin)
    assert web(outsider).post(reverse("invitation", args=[secret])).url == reverse("home")
    client = api(outsider)
    assert [row["name"] for row in client.get(reverse("api:projects")).json()["results"]] == ["Other"]
    assert client.get(reverse("api:synsets")).json()["results"] == []
    own = project.members.get(user=outsider)
    assert client.delete(reverse("api:member", args=[own.pk])).status_code == 204
