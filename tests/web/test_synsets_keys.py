import itertools
import threading

import pytest
from django.db import IntegrityError, connection, transaction
from django.db.migrations.executor import MigrationExecutor

from crowdweb.projects.models import Project
from crowdweb.synsets import bulk, images
from crowdweb.synsets.models import Choice, Image, Synset, SynsetImage, Worker, key_digest, keyed


@pytest.mark.parametrize("model", [Image, Worker, Synset])
def test_a_key_is_made_once(project, model):
    long = "a paragraph " * 2000
    first = model.ensure(project.pk, ["a", long, "a"])
    second = model.ensure(project.pk, ["b", long])
    assert sorted(first.created) == sorted(first.ids.values()) and len(first.ids) == 2
    assert (second.ids[long], second.created) == (first.ids[long], [second.ids["b"]])
    with pytest.raises(IntegrityError), transaction.atomic():
        model.objects.create(project=project, key="a", digest=key_digest("a"))


def test_keys_with_one_digest_stay_apart(project, monkeypatch):
    monkeypatch.setattr(keyed, "key_digest", lambda key: 7)
    ids = Image.ensure(project.pk, "abc", location=str.upper).ids
    assert Image.ensure(project.pk, "abc") == (ids, [])
    assert {image.key: (image.pk, image.location) for image in project.images.all()} == {
        key: (pk, key.upper()) for key, pk in ids.items()
    }


def test_a_choice_answers_to_its_spellings_and_its_new_name(project):
    synset = Synset.ensure(project.pk, ["pets"]).ids["pets"]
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


@pytest.mark.django_db(transaction=True)
def test_the_constraints_accept_a_database_that_holds_a_key_twice():
    project = Project.objects.create(name="p")
    synset = Synset.ensure(project.pk, ["s"]).ids["s"]
    executor = MigrationExecutor(connection)
    loader = executor.loader
    state = loader.project_state(("synsets", "0001_initial"))
    names = ("0002_key_digests", "0003_images_before_votes", "0004_picture_original")
    steps = [loader.get_migration("synsets", name) for name in names]
    states = list(itertools.accumulate(steps[:-1], lambda old, step: step.mutate_state(old), initial=state))
    for step, before in zip(steps[::-1], states[::-1], strict=True):
        with connection.schema_editor() as editor:
            step.unapply(before.clone(), editor)
    old_image, old_choice = (state.apps.get_model("synsets", name) for name in ("Image", "Choice"))
    twins = [old_image.objects.create(project_id=project.pk, key="a", digest=key_digest("a")) for _ in "ab"]
    choices = [old_choice.objects.create(synset_id=synset, answer="yes", name="yes") for _ in "ab"]
    for step, before in zip(steps, states, strict=True):
        with connection.schema_editor() as editor:
            step.apply(before.clone(), editor)
    assert Image.ensure(project.pk, ["a"]) == ({"a": twins[0].pk}, []) and Image.objects.count() == 2
    assert Choice.ensure(synset, ["yes"]) == ({"yes": choices[1].pk}, [])
    assert set(Choice.objects.values_list("digest", flat=True)) == {key_digest("yes")}


def test_a_key_keeps_the_image_that_it_joined(project):
    synset = Synset.ensure(project.pk, ["s"]).ids["s"]

    def add(path):
        image = Image.ensure(project.pk, [path]).ids[path]
        SynsetImage.objects.create(synset_id=synset, image_id=image, added=True, group=images.group_of(path))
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
