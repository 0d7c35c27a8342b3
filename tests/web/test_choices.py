"""The Choices page: definitions, two people at once, and thousands of choices."""

import pytest
from django.urls import reverse

from crowdweb.core.jobs import queueing
from crowdweb.votes import choices
from tests.factories import drain, import_rows
from tests.web.synsets import create


@pytest.fixture
def pets(project):
    return import_rows(project, [("1", "w1", "cat"), ("1", "w2", "dog"), ("2", "w1", "kitten")])


class Tab:
    """An open Choices page."""

    def __init__(self, client, synset, query=""):
        self.client, self.synset = client, synset
        self.address = reverse("choices", args=[synset.pk]) + query
        self.page = client.get(self.address)

    def save(self, added="", **changes):
        """Changes are named as in `name_cat`, by the choice's answer."""
        data = {field.name: field.value() or "" for field in self.page.context["form"]} | {"added": added}
        for name, value in changes.items():
            part, answer = name.split("_")
            data[f"{part}-{self.synset.choices.get(answer=answer).pk}"] = value
        self.page = self.client.post(self.address, data, follow=True)
        drain()
        return " ".join(error for errors in self.page.context["form"].errors.values() for error in errors)


def names(synset):
    synset.refresh_from_db()
    return synset.current.choice_names


def test_a_stale_form_keeps_a_colleagues_changes(web, admin, pets):
    mine, theirs = Tab(web(admin), pets), Tab(web(admin), pets)
    cat = pets.choices.get(name="cat").pk
    assert not theirs.save("toy: made of cloth", name_dog="hound", use_kitten=cat, place_dog=1)
    assert not mine.save(definition_cat="purrs")
    assert names(pets) == ["hound", "cat", "toy"]
    assert [choice.definition for choice in choices.listed(pets)] == ["", "purrs", "made of cloth", ""]


def test_a_conflict_is_named_and_a_second_save_settles_it(web, admin, pets):
    mine, theirs = Tab(web(admin), pets), Tab(web(admin), pets)
    theirs.save(name_dog="hound", name_kitten="kit")
    assert "Someone else has renamed 'dog' to 'hound'." in mine.save(name_dog="puppy", name_cat="puss")
    assert mine.page.status_code == 409 and names(pets) == ["cat", "hound", "kit"]
    assert not mine.save()
    assert names(pets) == ["puss", "puppy", "kit"]


def test_a_merge_into_what_a_colleague_ignored_is_a_conflict(web, admin, pets):
    mine, theirs = Tab(web(admin), pets), Tab(web(admin), pets)
    theirs.save(use_cat="ignored")
    assert "set 'cat' to be ignored" in mine.save(use_kitten=pets.choices.get(name="cat").pk)


def test_an_edit_shows_before_it_is_counted(pets):
    dog = pets.choices.get(name="dog").pk
    choices.edit(pets, [{"id": dog, "name": "dog", "ignored": True}], user=None)
    drain()
    choices.edit(pets, [{"id": dog, "name": "dog", "ignored": False}, {"id": None, "name": "toy"}], user=None)
    assert [choice.name for choice in choices.listed(pets)] == ["dog", "toy", "cat", "kitten"]


def test_only_an_unused_choice_can_be_removed(web, admin, pets):
    tab = Tab(web(admin), pets)
    tab.save("toy")
    assert "has votes" in Tab(web(admin), pets).save(use_dog="removed")
    assert not Tab(web(admin), pets).save(use_toy="removed")
    assert names(pets) == [choice.name for choice in choices.listed(pets)] == ["cat", "dog", "kitten"]
    assert not Tab(web(admin), pets).save("Toy") and names(pets)[-1] == "Toy"


def test_two_thousand_choices_come_a_page_at_a_time(web, api, admin, project):
    many = create(api(admin), project, choices=[f"c{n}" for n in range(2000)])
    tab = Tab(web(admin), many, "?search=c199")
    assert len(tab.page.context["rows"]) == 11 and len(Tab(web(admin), many).page.content) < 250_000
    assert not tab.save(place_c1999=1, use_c1998=many.choices.get(name="c7").pk)
    assert names(many) == ["c1999", *(f"c{n}" for n in range(1998))]


def test_an_edit_that_release_1_queued_is_made(project, pets):
    edits = [{"id": pets.choices.get(name="dog").pk, "name": "hound"}]
    job = queueing.enqueue("choices", project, "Change", {"synset": pets.pk, "edits": edits}, user=None)
    drain()
    job.refresh_from_db()
    assert (job.status, names(pets)) == ("done", ["hound", "cat", "kitten"])
