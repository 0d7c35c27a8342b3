"""A project's settings, and deleting it."""

from django.apps import apps
from django.urls import reverse

from crowdweb.accounts.projects import members
from crowdweb.accounts.projects.models import Project, Role
from crowdweb.core.jobs.models import Job
from crowdweb.releases import comparisons
from crowdweb.runs import scheduler
from crowdweb.synsets.editing import project_deletion
from crowdweb.votes.models import Vote
from tests import factories
from tests.factories import images_of
from tests.releasing import agreed, freeze, give_picture, overrule, walk


def census():
    """The rows of every table but those of accounts."""
    models = apps.get_models(include_auto_created=True)
    ours = [
        m
        for m in models
        if m._meta.app_config.name.startswith("crowdweb.") and m.__module__ != "crowdweb.accounts.models"
    ]
    return {model: set(model._base_manager.values_list("pk", flat=True)) for model in ours}


def fill(project, user, client):
    synset = factories.import_crowd(project, factories.confused_crowd(images=30))
    key = images_of(project).earliest("pk").key
    picture = give_picture(project, key)
    old = freeze(project)
    overrule(synset, user, {key: "yes"})
    assert client.post(reverse("api:audits", args=[synset.pk]), {}).status_code == 201
    agreed(project, {"new": "no"})
    comparisons.start(freeze(project, "v2"), old.pk, user=user)
    members.invite(project, Role.VIEWER, user)
    factories.drain()
    return synset, [picture.file, picture.thumbnail]


def test_an_admin_renames_and_describes(project, admin, web, api):
    web(admin).post(
        reverse("project-settings", args=[project.pk]), {"name": "<b>Beasts", "description": "Old"}
    )
    address = reverse("api:project", args=[project.pk])
    changed = api(admin).patch(address, {"description": "Simulated votes."}).json()
    assert (changed["name"], changed["description"]) == ("<b>Beasts", "Simulated votes.")
    assert "<b>Beasts" not in web(admin).get(reverse("project-settings", args=[project.pk])).text
    for name in ("", "a\0", "x" * 201):
        assert api(admin).patch(address, {"name": name}).status_code == 400
        assert (
            web(admin).post(reverse("project-settings", args=[project.pk]), {"name": name}).status_code == 400
        )


def test_deleting_needs_the_name(project, admin, web, api):
    page = web(admin).post(reverse("project-delete", args=[project.pk]), {"confirm": "animals"}, follow=True)
    assert "nothing was deleted" in page.text
    assert api(admin).delete(reverse("api:project", args=[project.pk])).status_code == 400
    assert Project.objects.filter(pk=project.pk).exists() and not Job.objects.exists()


def test_deleting_removes_all_of_the_project_and_nothing_else(outsider, superuser, api, monkeypatch):
    monkeypatch.setattr(project_deletion, "_ROWS", 7)
    monkeypatch.setattr(project_deletion, "_VOTES", 50)
    client = api(superuser)
    _, kept = fill(outsider.memberships.get().project, superuser, client)
    before = census()
    doomed = Project.objects.get(pk=client.post(reverse("api:projects"), {"name": "Doomed"}).json()["id"])
    synset, files = fill(doomed, superuser, client)
    waiting = scheduler.start(synset, "tag", user=None)

    assert client.delete(f"{reverse('api:project', args=[doomed.pk])}?confirm=Doomed").status_code == 204
    assert [project["name"] for project in walk(client, reverse("api:projects"))] == ["Other"]
    assert client.get(reverse("api:labels", args=[synset.pk])).status_code == 404
    assert Job.objects.get(pk=waiting.job_id).cancelled
    assert Vote.objects.filter(synset=synset).exists()

    factories.drain()
    assert census() == before
    assert [file.storage.exists(file.name) for file in kept + files] == [True, True, False, False]


def test_a_deletion_that_gave_up_is_picked_up_by_the_next(project, outsider):
    agreed(project, {"a": "yes"})
    project_deletion.start(project, "Animals", user=None)
    Job.objects.update(status="failed")
    project_deletion.start(outsider.memberships.get().project, "Other", user=None)
    factories.drain()
    assert not Project.everything.exists() and not Vote.objects.exists()
