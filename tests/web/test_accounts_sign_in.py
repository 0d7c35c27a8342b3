"""Signing in, and the limit on guesses."""

import time

from django.test import Client
from django.urls import reverse

from crowdweb.accounts import throttle
from crowdweb.core import rates
from tests.conftest import PASSWORD
from tests.services import Redis

IN, WRONG, REFUSED = 302, 200, 429


def sign_in(password=PASSWORD, name="viewer", address="192.0.2.1", client=None):
    credentials = {"username": name, "password": password}
    return (client or Client()).post(reverse("sign-in"), credentials, REMOTE_ADDR=address)


def test_guesses_are_limited_and_the_wait_ends(viewer, monkeypatch):
    assert {sign_in("guess").status_code for _ in range(throttle.PER_PAIR)} == {WRONG}
    now = time.time
    monkeypatch.setattr(time, "time", lambda: now() + 600)
    for _ in range(2 * throttle.PER_PAIR):
        refused = sign_in()
        assert refused.status_code == REFUSED
    assert "Try again in 5 minutes" in refused.text and 240 < int(refused["Retry-After"]) <= 300
    assert sign_in(address="192.0.2.2").status_code == IN
    monkeypatch.setattr(time, "time", lambda: now() + 900)
    assert sign_in().status_code == IN


def test_processes_share_their_counts_in_redis_and_count_alone_without_it(viewer, settings):
    with Redis() as redis:
        settings.REDIS_URL = redis.environment()["REDIS_URL"]
        for _ in range(throttle.PER_PAIR):
            assert sign_in("guess").status_code == WRONG
            rates.counters.cache_clear()  # All that a process has of its own.
        refused = sign_in()
        assert refused.status_code == REFUSED and 800 < int(refused["Retry-After"]) <= 900
        with redis.client() as stored:
            assert stored.dbsize() == 3 and not stored.keys("*viewer*")
    assert sign_in().status_code == IN
    guesses = [sign_in("guess").status_code for _ in range(throttle.PER_PAIR + 1)]
    assert guesses == [WRONG] * throttle.PER_PAIR + [REFUSED]


def test_right_passwords_do_not_count(viewer):
    assert {sign_in().status_code for _ in range(throttle.PER_PAIR + 1)} == {IN}


def test_strangers_cannot_lock_out_a_browser_that_has_signed_in(viewer, expert):
    own, other = Client(), Client()
    for client, name in ((own, "viewer"), (other, "expert")):
        sign_in(name=name, client=client)
        client.post(reverse("sign-out"))
    for number in range(throttle.PER_NAME):
        assert sign_in("guess", address=f"192.0.2.{number}").status_code == WRONG
    assert sign_in(address="198.51.100.1").status_code == REFUSED
    assert sign_in(address="198.51.100.1", client=other).status_code == REFUSED
    assert sign_in(client=own).status_code == IN
    guesses = [sign_in("guess", client=own).status_code for _ in range(throttle.PER_PAIR + 1)]
    assert guesses == [WRONG] * throttle.PER_PAIR + [REFUSED]


def test_one_network_cannot_try_name_after_name(viewer):
    for number in range(throttle.PER_ADDRESS):
        assert sign_in("guess", f"name-{number}", f"2001:db8::{number}").status_code == WRONG
    assert sign_in(address="2001:db8::ffff").status_code == REFUSED
    assert sign_in(address="2001:db8:1::1").status_code == IN


def test_a_token_cannot_be_used_to_guess_the_password(viewer, api):
    client, data = api(viewer), {"old": "guess", "password": "purple otter 9"}
    answers = [client.post(reverse("api:password-change"), data) for _ in range(throttle.PER_PAIR + 1)]
    assert [answer.status_code for answer in answers] == [400] * throttle.PER_PAIR + [REFUSED]


def test_signing_in_leads_only_to_this_site(viewer):
    credentials = {"username": "viewer", "password": PASSWORD, "next": "https://elsewhere.example/"}
    assert Client().post(reverse("sign-in"), credentials)["Location"] == "/"
