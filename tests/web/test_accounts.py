"""Passwords, tokens, and what superusers do with accounts."""

import io

import pytest
from django.contrib.sessions.models import Session
from django.core.management import call_command
from django.test import Client
from django.urls import reverse
from rest_framework.test import APIClient

from aggregation import InputError
from crowdweb.accounts import passwords
from crowdweb.accounts.models import Token, User
from tests.conftest import PASSWORD

NEW = {"password": "purple otter 9", "again": "purple otter 9"}


def owner_of(token):
    return (
        APIClient(headers={"Authorization": f"Bearer {token}"})
        .get(reverse("api:account"))
        .json()
        .get("username")
    )


def is_signed_in(client):
    return client.get(reverse("account")).status_code == 200


def add_user(*arguments):
    output = io.StringIO()
    call_command("add_user", *arguments, stdout=output)
    return output.getvalue().splitlines()


@pytest.mark.django_db(transaction=True)
def test_add_user_makes_an_account_and_then_only_adds_to_it():
    password = add_user("expert")[0].split()[-1]
    assert not User.objects.get().is_superuser and not Token.objects.exists()
    assert owner_of(add_user("expert", "--superuser", "--token")[-1]) == "expert"
    add_user("expert")
    user = User.objects.get()
    assert user.is_superuser and user.check_password(password)
    for name in ("", "a b", "Expert", "x" * 151):
        with pytest.raises(InputError):
            add_user(name)


def test_a_token_is_shown_once_stored_hashed_and_revoked_only_by_its_owner(viewer, superuser, web, api):
    client = web(viewer)
    shown = client.post(reverse("account"), {"name": "<b>script"})
    secret, token = shown.context["secret"], Token.objects.get()
    assert owner_of(secret) == "viewer"
    assert "no-store" in shown["Cache-Control"] and "<b>script" not in shown.text
    stored = [*Token.objects.values(), *(session.get_decoded() for session in Session.objects.all())]
    assert (
        secret not in f"{stored}{client.get(reverse('account')).text}{client.get(reverse('api:tokens')).text}"
    )

    assert web(superuser).post(reverse("token-revoke", args=[token.pk])).status_code == 404
    assert api(superuser).delete(reverse("api:token", args=[token.pk])).status_code == 404
    client.post(reverse("token-revoke", args=[token.pk]))
    assert owner_of(secret) is None


def test_tokens_through_the_api(viewer, api):
    client = api(viewer)
    made = client.post(reverse("api:tokens"), {"name": "script"}).json()
    assert owner_of(made["token"]) == "viewer"
    client.delete(reverse("api:token", args=[made["id"]]))
    assert owner_of(made["token"]) is None


def test_changing_a_password_needs_the_old_one_and_signs_other_browsers_out(viewer, web):
    here, elsewhere = web(viewer), web(viewer)
    secret = passwords.start_reset(viewer)
    for fault in ({"old": "wrong"}, {"again": "other"}, {"password": "12345678", "again": "12345678"}):
        assert here.post(reverse("account"), {"old": PASSWORD, **NEW, **fault}).status_code == 400
    assert is_signed_in(elsewhere)
    here.post(reverse("account"), {"old": PASSWORD, **NEW})
    assert is_signed_in(here) and not is_signed_in(elsewhere)
    assert User.objects.get().check_password(NEW["password"])
    assert passwords.owner_of(secret) is None


def test_a_superuser_adds_an_account_whose_owner_sets_the_password(superuser, web):
    link = web(superuser).post(reverse("users"), {"username": "expert"}).context["secret"]
    assert not User.objects.get(username="expert").has_usable_password()
    assert "is taken" in web(superuser).post(reverse("users"), {"username": "Expert"}).text
    owner = Client()
    assert owner.post(link, {"password": "short", "again": "short"}).status_code == 400
    owner.post(link, NEW)
    assert is_signed_in(owner)
    assert Client().post(link, NEW).status_code == 404


def test_only_the_latest_link_resets_and_only_until_it_expires(superuser, viewer, api, web, settings):
    old_browser = web(viewer)

    def start():
        return api(superuser).post(reverse("api:user-reset", args=[viewer.pk])).json()["secret"]

    def finish(secret):
        return (
            APIClient()
            .post(reverse("api:reset-password"), {"secret": secret, "password": NEW["password"]})
            .status_code
        )

    replaced, expired = start(), start()
    assert finish(replaced) == 400
    lifetime, settings.PASSWORD_RESET_TIMEOUT = settings.PASSWORD_RESET_TIMEOUT, -1
    assert finish(expired) == 400 and is_signed_in(old_browser)
    settings.PASSWORD_RESET_TIMEOUT, latest = lifetime, start()
    web(viewer)  # Signing in with the old password does not end it.
    for forged in (latest.replace(f"{viewer.pk}-", f"{superuser.pk}-", 1), "9" * 30 + "-a-b", "1-é", "1--"):
        assert finish(forged) == 400
    assert finish(latest) == 204 and not is_signed_in(old_browser)


def test_a_link_has_the_public_address(superuser, api, settings):
    settings.PUBLIC_URL = "https://labels.example"
    added = api(superuser).post(reverse("api:users"), {"username": "expert"}).json()
    assert added["link"] == f"https://labels.example/reset/{added['secret']}/"


def test_deactivating_closes_every_way_in_for_good(superuser, viewer, api, web):
    browser, script, secret = web(viewer), api(viewer), passwords.start_reset(viewer)
    address, credentials = reverse("api:user", args=[viewer.pk]), {"username": "viewer", "password": PASSWORD}
    assert api(superuser).patch(address, {"active": False}).json()["active"] is False
    assert not is_signed_in(browser)
    assert Client().post(reverse("sign-in"), credentials).status_code == 200

    web(superuser).post(reverse("user-change", args=[viewer.pk]), {"action": "restore"})
    assert Client().post(reverse("sign-in"), credentials).status_code == 302
    assert script.get(reverse("api:account")).status_code == 401 and not is_signed_in(browser)
    assert passwords.owner_of(secret) is None


@pytest.mark.parametrize("change", [{"active": False}, {"superuser": False}])
def test_a_superuser_cannot_depose_themselves(superuser, api, change):
    assert api(superuser).patch(reverse("api:user", args=[superuser.pk]), change).status_code == 400
    assert User.objects.filter(is_superuser=True, is_active=True).exists()
