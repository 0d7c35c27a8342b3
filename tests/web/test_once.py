"""A form that is sent twice acts once."""

import re
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import connection
from django.test import Client
from django.urls import reverse
from django.utils import timezone

from crowdweb.accounts import passwords
from crowdweb.accounts.models import Token, User
from crowdweb.accounts.projects import members
from crowdweb.accounts.projects.models import Invitation, Project, Role
from crowdweb.core import once
from crowdweb.core.models import Submission

PASSWORD = {"password": "a long new password", "again": "a long new password"}


def form(client, url, **values):
    """Opens the page, and gives a function that sends its form as a browser does."""
    token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', client.get(url).text)[1]
    return lambda **changes: client.post(url, {"csrfmiddlewaretoken": token} | values | changes)


def shown_secret(response):
    return re.search(r'<pre id="secret">(.+)</pre>', response.text)[1]


def test_a_repeat_is_led_where_the_first_answer_led(web, admin):
    client = web(admin)
    send = form(client, "/", name="Birds")
    assert send().url == send().url == Project.objects.get(name="Birds").get_absolute_url()
    assert once.NOT_REPEATED not in client.get("/").text
    Submission.objects.update(created=timezone.now() - timedelta(minutes=1))
    assert once.NOT_REPEATED in client.get(send().url).text


def test_other_values_or_a_new_page_are_no_repeat(web, admin):
    client, url = web(admin), reverse("account")
    send = form(client, url, name="script")
    secrets = map(shown_secret, [send(), send(name="other"), form(client, url, name="script")()])
    assert len(set(secrets)) == Token.objects.count() == 3


def test_a_refused_form_is_forgotten(web, admin):
    send = form(web(admin), "/", name="")
    assert "required" in send().text
    assert not Submission.objects.exists()


@pytest.mark.django_db(transaction=True)
def test_two_at_the_same_moment_act_once(web, admin):
    send = form(web(admin), "/", name="Birds")

    def click(_):
        try:
            return send().url
        finally:
            connection.close()

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(click, range(4))) == {Project.objects.get(name="Birds").get_absolute_url()}


def test_a_repeat_of_an_unanswered_form_is_not_started(web, admin, monkeypatch):
    send = form(web(admin), "/", name="Birds")
    send()
    Submission.objects.update(finished=False, location="")
    monkeypatch.setattr(once, "WAIT_SECONDS", 0)
    assert send().status_code == 409
    assert Project.objects.filter(name="Birds").count() == 1


@pytest.mark.parametrize(
    ("page", "values", "model"),
    [
        ("account", {"name": "script"}, Token),
        ("members", {"role": Role.VIEWER.value}, Invitation),
    ],
)
def test_a_reload_shows_the_same_secret_until_it_is_revoked(
    web, superuser, viewer, project, page, values, model
):
    send = form(web(superuser), reverse(page, args=[project.pk] if page == "members" else []), **values)
    secret = shown_secret(send())
    assert shown_secret(send()) == secret
    assert model.objects.count() == 1
    assert secret.rstrip("/")[-43:] not in str(list(Submission.objects.values()))
    model.objects.all().delete()
    assert secret not in send().text
    assert not model.objects.exists()


@pytest.mark.parametrize("values", [{"username": "ada"}, {"reset": "viewer"}])
def test_a_reload_does_not_end_the_link_that_was_shown(web, superuser, viewer, values):
    send = form(web(superuser), reverse("users"), **values)
    for link in [shown_secret(send()), shown_secret(send())]:
        assert passwords.owner_of(link.split("/")[-2]).username in values.values()


def test_a_link_that_was_just_used_does_not_call_itself_dead(project, admin, viewer):
    invitation = reverse("invitation", args=[members.invite(project, Role.EXPERT, admin)[1]])
    join = form(Client(), invitation, username="ada", **PASSWORD)
    assert join().url == join().url == project.get_absolute_url()
    assert User.objects.filter(username="ada").count() == 1
    reset = form(Client(), reverse("reset-password", args=[passwords.start_reset(viewer)]), **PASSWORD)
    assert reset().url == reset().url == "/"


def test_a_part_of_a_page_never_becomes_the_sign_in_page(client, db):
    response = client.get(reverse("job-progress", args=[1]), headers={"HX-Request": "true"})
    assert (response.status_code, response["HX-Refresh"], response.text) == (200, "true", "")
