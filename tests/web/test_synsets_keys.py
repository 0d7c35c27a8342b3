import threading
from functools import partial

import pytest
from django.db import IntegrityError, connection, transaction

from crowdweb.accounts.projects.models import Project
from crowdweb.synsets import bulk, images
from crowdweb.synsets.models import Choice, Image, Synset, Worker, key_digest, keyed


@pytest.mark.parametrize("model", [Image, Worker, Synset])
def test_a_key_is_made_once(project, model):
    image_set, long = project.image_sets.create(), "a paragraph " * 2000
    ensure, owner = {
        Image: (partial(Image.ensure_in, image_set.pk), {"image_set": image_set}),
        Worker: (partial(Worker.ensure, project.pk), {"project": project}),
        Synset: (
            partial(Synset.ensure, project.pk, image_set_id=lambda _: image_set.pk),
            {"project": project, "image_set": image_set},
        ),
    }[model]
    first, second = ensure(["a", long, "a"]), ensure(["b", long])
    assert sorted(first.created) == sorted(first.ids.values()) and len(first.ids) == 2
    assert (second.ids[long], second.created) == (first.ids[long], [second.ids["b"]])
    with pytest.raises(IntegrityError), transaction.atomic():
        model.objects.create(**owner, key="a", digest=key_digest("a"))


def new_synset(project):
    return project.synsets.create(key="s", digest=key_digest("s"), image_set=project.image_sets.create())


def test_keys_with_one_digest_stay_apart(project, monkeypatch):
    monkeypatch.setattr(keyed, "key_digest", lambda key: 7)
    image_set = project.image_sets.create().pk
    ids = Image.ensure_in(image_set, "abc", {key: key.upper() for key in "abc"}).ids
    assert Image.ensure_in(image_set, "abc") == (ids, [])
    assert {image.key: (image.pk, image.location) for image in Image.objects.all()} == {
        key: (pk, key.upper()) for key, pk in ids.items()
    }


def test_a_choice_answers_to_its_spellings_and_its_new_name(project):
    synset = new_synset(project).pk
    made = Choice.ensure(synset, ["Cat ", "cat", "dog"])
    assert len(made.created) == 2 and Choice.objects.get(pk=made.ids["cat"]).name == "Cat"
    Choice.objects.filter(answer="dog").update(name="Hound")
    assert Choice.ensure(synset, ["hound", "DOG"]) == (dict.fromkeys(["hound", "DOG"], made.ids["dog"]), [])


@pytest.mark.django_db(transaction=True)
def test_writers_side_by_side_agree_on_ids():
    project, keys, results = Project.objects.create(name="p"), [f"k{n}" for n in range(2000)], []

    def write(order):
        with transaction.atomic():
            results.append(Worker.ensure(project.pk, order))
        connection.close()

    threads = [threading.Thread(target=write, args=[order]) for order in (keys, keys[::-1], keys)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert results[0].ids == results[1].ids == results[2].ids
    assert sum(len(result.created) for result in results) == Worker.objects.count() == 2000


def test_a_key_keeps_the_image_that_it_joined(project):
    synset, image_set = (made := new_synset(project)).pk, made.image_set_id

    def add(path):
        image = Image.ensure_in(image_set, [path]).ids[path]
        images.add(synset, [image])
        return image

    first, other = add("a/7.jpg"), add("8.jpg")
    assert images.join(synset, ["7", "9", "x/8.jpg"]) == {"7": first, "x/8.jpg": other}
    second = add("b/7.jpg")
    assert images.join(synset, ["7", "b/7.jpg", "y/8.jpg"]) == {"7": first, "b/7.jpg": second}


@pytest.mark.parametrize("count", [0, 1, 333, 334, 1000])
def test_a_bulk_insert_keeps_every_row_in_order(project, count):
    rows = [(project.pk, f"w'{number}?", number) for number in range(count)]
    bulk.insert(Worker, ("project_id", "key", "digest"), rows)
    assert list(Worker.objects.order_by("pk").values_list("project", "key", "digest")) == rows
