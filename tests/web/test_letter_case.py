"""Searching and signing in ignore letter case, beyond ASCII too."""

import pytest
from django.db.models import F
from django.urls import reverse

from aggregation import InputError
from crowdweb.accounts import throttle, users
from crowdweb.accounts.models import User
from crowdweb.accounts.projects.models import Project
from tests import factories
from tests.conftest import PASSWORD


def test_search_finds_a_synset_in_any_case(project, viewer, api, web):
    for name in ("Élan", "Кошка", "100%"):
        factories.import_rows(project, [("a", "w", "yes")], name)
    for search, name in (("éLA", "Élan"), ("КОШ", "Кошка"), ("%", "100%")):
        reply = api(viewer).get("/api/v1/synsets/", {"project": project.pk, "search": search}).json()
        assert [row["name"] for row in reply["results"]] == [name]
    page = web(viewer).get(project.get_absolute_url(), {"search": "кОШ"}).text
    assert "Кошка" in page and "Élan" not in page


def test_a_column_can_be_searched_for_another(db):
    Project.objects.create(name="ÉLAN", description="un élan")
    assert Project.objects.filter(description__icontains=F("name")).exists()


@pytest.mark.parametrize("typed", ["Émile", "émile", "ÉMILE"])
def test_signing_in_ignores_case(client, db, typed):
    user = users.create("Émile", PASSWORD)
    assert client.post(reverse("sign-in"), {"username": typed, "password": PASSWORD}).status_code == 302
    assert client.session["_auth_user_id"] == str(user.pk)
    with pytest.raises(InputError, match="taken"):
        users.create(typed, PASSWORD)


def test_old_accounts_that_differ_only_in_case_keep_their_own_spelling(db):
    for name in ("Émile", "émile"):
        User.objects.create_user(name)
    assert [users.spelling(name) for name in ("Émile", "émile")] == ["Émile", "émile"]


def test_other_spellings_give_no_more_tries(client, db):
    names = ["nobody"[:i] + "nobody"[i:].upper() for i in range(throttle.PER_PAIR + 1)]
    codes = [
        client.post(reverse("sign-in"), {"username": name, "password": "x"}).status_code for name in names
    ]
    assert codes == [200] * throttle.PER_PAIR + [429]
