"""Data sets whose keys are all 1, 2, 3. Nothing crosses from one to another unless a person says so."""

import io
import json
import random

import numpy as np
import pytest
from django.core.management import call_command
from django.urls import reverse

from crowdweb.core.jobs.models import Job
from crowdweb.synsets.editing import deletion
from crowdweb.synsets.features import evidence
from crowdweb.synsets.models import Synset
from tests.factories import drain, import_rows, to_csv
from tests.support import SHARED, needs_shared
from tests.web import synsets
from tests.web.importing import (
    counted,
    done,
    file,
    holdings,
    pick,
    picture,
    refused,
    submit,
    undo,
    upload,
    zipped,
)
from tests.web.synsets import shown

KEYS = [str(number) for number in range(1, 7)]
SEEDS = {"cats": 0, "cars": 100, "birds": 200}


def votes(name, keys=KEYS):
    return to_csv([(key, worker, f"{name}-{int(key) % 2}") for key in keys for worker in "ab"])


def own(name, keys=KEYS):
    return {key: picture(SEEDS[name] + int(key)) for key in keys}


def photos(name, keys=KEYS, folder="images/"):
    return zipped({f"{folder}{key}.png": data for key, data in own(name, keys).items()})


def features(name, keys=KEYS, **more):
    """Every number is the data set's seed, but for the first."""
    data, rows = io.BytesIO(), [[int(key), SEEDS[name], SEEDS[name]] for key in keys]
    np.savez(data, image=list(keys), features=np.array(rows, dtype=float), **more)
    return data.getvalue()


def seeds_in(synset):
    """Key → the seed in the features that a run would get."""
    synset = Synset.objects.visible().get(pk=synset.pk)
    rows, keys = (
        next(iter(evidence.load(synset, synset.current).features), None),
        synset.current.load().images,
    )
    return (
        {keys[row]: values[1] for row, values in zip(rows.images, rows.values, strict=True)} if rows else {}
    )


NONE = dict.fromkeys(KEYS)


@pytest.fixture
def seen(api, viewer, project):
    client = api(viewer)
    return lambda: {synset.name: shown(client, synset) for synset in project.synsets.visible()}


@pytest.fixture
def send(client, admin, project):
    client.force_login(admin)

    def post(files):
        sent = [file(data, name) for name, data in files.items()]
        page = client.post(reverse("upload", args=[project.pk]), {"file": sent}, follow=True)
        drain()
        return page

    return post


@pytest.fixture
def post(api, admin, project):
    """Send a file to a route, and give its job once that has ended."""
    client = api(admin)

    def post_file(route, data, name, **fields):
        sent = {"file": file(data, name), **fields}
        response = client.post(f"/api/v1/projects/{project.pk}/{route}/", sent, format="multipart")
        assert response.status_code == 202, response.content
        drain()
        return Job.objects.get(pk=response.json()["job"])

    return post_file


@pytest.fixture
def cats(project):
    done(upload(project, votes("cats"), "cats.csv"))
    done(upload(project, photos("cats"), "cats.zip"))
    return project.synsets.get()


@pytest.mark.parametrize("seed", range(12))
def test_in_any_order_each_synset_gets_its_own_pictures_and_features(project, post, seen, seed):
    """A program names nothing until it is refused, and then answers truly. All it cannot avoid is the first to fit."""
    chance = random.Random(seed)
    names = chance.sample(list(SEEDS), chance.choice([2, 3]))
    keys = {name: sorted(chance.sample(KEYS, chance.choice([5, 6]))) for name in names}
    steps = [(name, what) for name in names for what in ("votes", "pictures", "features")]
    chance.shuffle(steps)
    sent = set()
    while steps:
        name, what = steps.pop(0)
        # With no name, a file goes to the only images that it fits, and nothing could show those to be another's.
        others = [other for other in names if other != name]
        lone = {
            "pictures": any((one, "votes") in sent and (one, "pictures") not in sent for one in others),
            "features": any((one, "votes") in sent for one in others),
        }
        named = {"synset": name} if lone.get(what) and (name, "votes") not in sent else {}
        # Likewise, votes take the only pictures that are waiting.
        if what == "pictures" and (name, "votes") not in sent:
            later = [one for one, step in steps if step == "votes"]
            named = named if later[0] == name else {"synset": name}
        if what == "features" and (name, "votes") not in sent:
            steps.append((name, what))
            continue
        route, data, file_name = {
            "votes": ("imports", votes(name, keys[name]), f"{name}.csv"),
            "pictures": ("imports", photos(name, keys[name]), "images.zip"),
            "features": ("features", features(name, keys[name]), "features.npz"),
        }[what]
        before = holdings(project), project.vector_sets.count()
        if (job := post(route, data, file_name, **named)).status == "failed":
            assert (holdings(project), project.vector_sets.count()) == before
            assert ("on_clash" if what == "votes" else "synset") in job.error
            answer = {"mapping": '{"on_clash": "apart"}'} if what == "votes" else {"synset": name}
            assert (job := post(route, data, file_name, **answer)).status == "done", job.error
        sent.add((name, what))
        showing = seen()
        for synset in project.synsets.visible():
            expected = own(synset.name, keys[synset.name]) if (synset.name, "pictures") in sent else None
            assert showing[synset.name] == (expected or dict.fromkeys(keys[synset.name]))
            has_features = (synset.name, "features") in sent
            assert seeds_in(synset) == dict.fromkeys(
                keys[synset.name] if has_features else (), SEEDS[synset.name]
            )


@pytest.mark.parametrize("typed", [False, True])
def test_two_data_sets_are_each_uploaded_whole_on_the_page(send, project, seen, typed):
    for name in ("cats", "birds"):
        page = send({"votes.csv": votes(name), "images.zip": photos(name)})
        if name == "birds":
            assert not typed or "votes" not in project.synsets.values_list("name", flat=True)
            page = page if typed else pick(page, "Make a new")
        submit(page, "import", **({"synset": name} if typed else {}))
    names = ("cats", "birds") if typed else ("votes", "votes (2)")
    assert seen() == dict(zip(names, (own("cats"), own("birds")), strict=True))
    assert project.imports.count() == 2


@needs_shared
@pytest.mark.parametrize("order", ["together", "ZIP first", "votes first", "both ZIPs first"])
def test_real_data_sets_with_a_few_keys_in_common(send, project, order):
    def part(name, what):
        return {what: (SHARED / "photo-crowds" / name / what).read_bytes()}

    names = ("cifar-cats", "bluebirds")
    steps = {
        "together": [(name, ("votes.csv", "images.zip")) for name in names],
        "ZIP first": [(name, (what,)) for name in names for what in ("images.zip", "votes.csv")],
        "votes first": [(name, (what,)) for name in names for what in ("votes.csv", "images.zip")],
        "both ZIPs first": [(name, (what,)) for what in ("images.zip", "votes.csv") for name in names],
    }[order]
    for name, parts in steps:
        page = send({key: data for what in parts for key, data in part(name, what).items()})
        while "question" in page.context["source"].report:
            words = [card["words"] for card in page.context["form"].options]
            page = pick(
                page, next(one for one in words if one.startswith(("Make a new", "Different", "For other")))
            )
        if page.context["source"].state == "draft":
            submit(page, "import")
    zips = project.imports.filter(uploads__name="images.zip").order_by("pk")
    for synset, source in zip(project.synsets.visible().order_by("pk"), zips, strict=True):
        assert (
            synset.image_set.images.filter(picture__held__upload__source=source).distinct().count()
            == synset.current.image_count
        )


def test_votes_on_another_synsets_keys_are_refused_and_then_obeyed(project, cats, seen):
    before = holdings(project)
    assert "'cats' has pictures for 6 keys" in (error := refused(upload(project, votes("cars"), "cars.csv")))
    assert "on_clash" in error and holdings(project) == before
    shared = done(upload(project, votes("cars"), "cars.csv", on_clash="share"))
    assert seen() == {"cats": own("cats"), "cars": own("cats")}
    undo(shared)
    done(upload(project, votes("cars"), "cars.csv", on_clash="apart"))
    assert seen() == {"cats": own("cats"), "cars": NONE}
    assert "'cats' and 'cars'" in refused(upload(project, photos("cars"), "cars.zip"))
    done(upload(project, photos("cars"), "cars.zip", synset="cars"))
    assert seen() == {"cats": own("cats"), "cars": own("cars")}


def test_a_feed_is_refused_too(project, cats, seen, api, admin):
    def feed(query=""):
        vote = [{"image": "1", "worker": "w", "label": "bus"}]
        response = api(admin).post(f"/api/v1/projects/{project.pk}/votes/?synset=cars{query}", vote)
        drain()
        return Job.objects.get(pk=response.json()["job"])

    assert "on_clash" in feed().error and set(seen()) == {"cats"}
    assert feed("&on_clash=share").status == "done" and seen()["cars"] == own("cats", ["1"])


def test_the_question_shows_each_synsets_pictures_and_one_can_be_picked(send, project, cats, seen):
    done(
        upload(
            project,
            zipped({"cars.csv": votes("cars")} | {f"{k}.png": p for k, p in own("cars").items()}),
            "c.zip",
        )
    )
    page = send({"birds.csv": votes("birds")})
    tiles = [[tile["src"] for tile in card["tiles"]] for card in page.context["form"].options]
    assert list(map(len, tiles)) == [4, 4, 0] and all(src in page.text for own in tiles for src in own)
    assert "--images-of" in refused(upload(project, votes("birds"), "birds.csv", on_clash="share"))
    submit(pick(page, "The same images as 'cars'"), "import")
    assert seen()["birds"] == own("cars")


def test_other_bytes_for_an_image_are_asked_about_wherever_they_come_from(
    send, project, cats, seen, api, admin
):
    for data in (photos("cars"), photos("cars", folder="v2/")):
        for named in ({}, {"synset": "cats"}):
            assert "other pictures for 6 images" in refused(upload(project, data, "new.zip", **named))
    route, sent = f"/api/v1/synsets/{cats.pk}/images/", {"file": file(photos("cars"), "new.zip")}
    job = api(admin).post(route, sent, format="multipart").json()["job"]
    drain()
    assert "on_clash" in Job.objects.get(pk=job).error and seen() == {"cats": own("cats")}

    page = send({"new.zip": photos("cars", folder="v2/")})
    assert page.text.count("data:image/") == 4
    submit(pick(page, "The same images"), "import")
    assert seen() == {"cats": own("cars")}
    undo(project.imports.latest("pk"))
    assert seen() == {"cats": own("cats")}


def test_pictures_that_were_kept_apart_never_reach_that_synset(project, cats, seen):
    more = [*KEYS, "7"]
    done(upload(project, photos("cars", more), "cars.zip", on_clash="apart"))
    done(upload(project, votes("cats", more), "more.csv", synset="cats"))
    done(upload(project, votes("cars", more), "cars.csv"))
    assert seen() == {"cats": own("cats") | {"7": None}, "cars": own("cars", more)}


def test_a_few_keys_in_common_give_no_pictures_unasked(project, seen):
    ours, theirs = [str(n) for n in range(1, 31)], [str(n) for n in range(29, 60)]
    done(upload(project, votes("cats", ours), "cats.csv"))
    assert "Only 2 of 31 pictures" in refused(upload(project, photos("birds", theirs), "birds.zip"))
    done(upload(project, photos("birds", theirs), "birds.zip", on_clash="apart"))
    assert "fit only 2 keys" in refused(upload(project, votes("cars", ours), "cars.csv"))
    done(upload(project, votes("birds", theirs), "birds.csv"))
    assert seen() == {"cats": dict.fromkeys(ours), "birds": own("birds", theirs)}


def test_two_uploads_that_wait_under_the_same_names(project, seen):
    done(upload(project, photos("cats"), "a.zip"))
    assert "waiting for votes already" in refused(upload(project, photos("cars"), "b.zip"))
    both = done(upload(project, photos("cars"), "b.zip", on_clash="apart"))
    assert "each fits 6 keys" in refused(upload(project, votes("cars"), "cars.csv"))
    undo(both)
    done(upload(project, photos("birds"), "c.zip", on_clash="share"))
    done(upload(project, votes("birds"), "birds.csv"))
    assert seen() == {"birds": own("birds")}


@pytest.mark.parametrize("first", ["pictures", "votes"])
def test_one_zip_serves_files_whose_keys_differ_with_no_question(project, seen, first):
    names = ("cats", "cars")
    everything = zipped({f"{name}/{key}.png": data for name in names for key, data in own(name).items()})
    steps = [(everything, "all.zip")]
    steps += [(to_csv([(f"{name}/{key}.png", "w", "yes") for key in KEYS]), f"{name}.csv") for name in names]
    for data, name in steps if first == "pictures" else steps[::-1]:
        done(upload(project, data, name))
    assert seen() == {name: {f"{name}/{key}.png": data for key, data in own(name).items()} for name in names}


def test_in_one_zip_each_files_pictures_are_those_beside_it(project, seen):
    files = {f"{name}/{name}.csv": votes(name) for name in ("cats", "cars")}
    files |= {
        f"{name}/images/{key}.png": data for name in ("cats", "cars") for key, data in own(name).items()
    }
    done(upload(project, zipped(files), "all.zip"))
    assert seen() == {"cats": own("cats"), "cars": own("cars")}


def test_the_synsets_of_one_file_share_their_images(project, seen):
    rows = [(name, key, "w", "yes") for name in ("furry", "striped") for key in KEYS]
    done(upload(project, to_csv(rows, ("synset", "image", "worker", "label"))))
    done(upload(project, photos("cats"), "cats.zip"))
    assert seen() == {"furry": own("cats"), "striped": own("cats")}


@pytest.mark.parametrize("order", ["between", "last"])
def test_the_same_address_is_the_same_image(project, seen, order):
    rows = [("https://localhost/1.png", "w", "yes")]
    import_rows(project, rows, "cat")
    if order == "last":
        import_rows(project, rows, "dog")
    done(upload(project, photos("cats"), "cats.zip"))
    import_rows(project, rows, "dog")
    assert seen() == {name: {rows[0][0]: own("cats")["1"]} for name in ("cat", "dog")}


def test_each_synset_keeps_the_addresses_that_its_file_gave(project, seen):
    def with_address(folder, synset):
        table = to_csv(
            [("1", "w", "yes", f"https://localhost/{folder}/a.png")], ("image", "worker", "label", "url")
        )
        return upload(project, table, synset=synset, image="image", picture="url")

    done(with_address("cat", "cat")), done(with_address("dog", "dog"))
    assert "another address" in refused(with_address("bird", "dog"))
    assert seen() == {name: {"1": f"https://localhost/{name}/a.png"} for name in ("cat", "dog")}


def test_label_studios_paths_match_uploaded_files(project, seen):
    keys = ["/data/upload/7/1a2b3c4d-my_cat.png", "/data/local-files/?d=set/dog.png"]
    import_rows(project, [(key, "w", "yes") for key in keys])
    done(upload(project, synsets.pictures("my cat.png", "dog.png"), "photos.zip"))
    assert seen() == {"cat": {keys[0]: picture(0), keys[1]: picture(1)}}


def test_undoing_votes_lets_the_pictures_that_they_took_wait_again(project, seen):
    done(upload(project, photos("cats"), "cats.zip"))
    undo(done(upload(project, votes("cars"), "cars.csv")))
    done(upload(project, votes("cats"), "cats.csv"))
    done(upload(project, votes("cars"), "cars.csv", on_clash="apart"))
    assert seen() == {"cats": own("cats"), "cars": NONE}


@pytest.mark.django_db(transaction=True)
def test_the_command_names_a_synset(project, seen, tmp_path):
    done(upload(project, votes("cats"), "cats.csv")), done(upload(project, votes("cars"), "cars.csv"))
    (tmp_path / "photos.zip").write_bytes(photos("cars"))
    call_command("import_images", tmp_path / "photos.zip", "--project", project.name, "--synset", "cars")
    assert seen() == {"cats": NONE, "cars": own("cars")}


@pytest.mark.parametrize("models", [("dino", "clip"), (None, None), ("dino", "dino")])
def test_only_features_of_one_model_fill_in_for_each_other(project, cats, post, models):
    for name, keys, model in zip(("cats", "cars"), (KEYS, KEYS[:4]), models, strict=True):
        assert (
            post(
                "features", features(name, keys, **({"model": model} if model else {})), f"{name}.npz"
            ).status
            == "done"
        )
    filled = dict.fromkeys(KEYS[4:], SEEDS["cats"]) if models == ("dino", "dino") else {}
    assert seeds_in(cats) == dict.fromkeys(KEYS[:4], SEEDS["cars"]) | filled
    assert project.vector_sets.filter(active=True).count() == 2


def test_rows_of_features_wait_for_votes_unless_another_synset_uses_them(project, post):
    later = [str(number) for number in range(7, 13)]
    done(upload(project, votes("cats"), "cats.csv"))
    assert post("features", features("cats", KEYS + later), "all.npz").status == "done"
    (
        done(upload(project, votes("birds", later), "birds.csv")),
        done(upload(project, votes("cars"), "cars.csv")),
    )
    assert {synset.name: len(seeds_in(synset)) for synset in project.synsets.all()} == {
        "cats": 6,
        "birds": 6,
        "cars": 0,
    }


def test_files_that_come_together_have_one_preview_and_one_report(send, project):
    raters = ("ann", "bob", "cy", "dee")
    lines = [
        json.dumps({"id": int(key), "filename": f"{key}.png", "label": ["cat"], "Comments": []})
        for key in KEYS
    ]
    page = send({f"{who}.jsonl": "\n".join(lines) for who in raters} | {"photos.zip": photos("cats")})
    assert (page.context["found"]["votes"], page.context["found"]["pictures"]) == (24, 6)
    assert not project.jobs.exists()
    submit(page, "import", synset="cat")
    report = project.imports.get().report
    assert (report["votes"]["new"], report["pictures"]["images"], len(counted(project))) == (24, 6, 24)
    undo(project.imports.get())
    assert not (counted(project) or project.pictures.exists())


def test_one_bad_file_among_several_stores_nothing(project, api, admin):
    before = holdings(project)
    sent = [file(votes("cats"), "cats.csv"), file(photos("cats"), "cats.zip"), file(b"\x00\x01", "cars.csv")]
    api(admin).post(f"/api/v1/projects/{project.pk}/imports/", {"file": sent}, format="multipart")
    drain()
    assert "cars.csv" in refused(project.imports.get()) and holdings(project) == before


@pytest.mark.parametrize("beside", [False, True])
@pytest.mark.parametrize("answer", ["True labels", "Expert labels", "One worker"])
def test_a_table_with_no_worker_is_offered_as_three_things(send, project, answer, beside):
    table = {"ann.csv": to_csv([(key, "cats-0") for key in KEYS], ("image", "label"))}
    if not beside:
        done(upload(project, votes("cats"), "cats.csv"))
        assert '"kind"' in refused(upload(project, table["ann.csv"], "ann.csv"))
    page = pick(send({"cats.csv": votes("cats")} | table if beside else table), answer)
    page = page.client.get(f"{page.request['PATH_INFO']}?file={page.context['files'][-1].pk}")
    submit(page, "import", synset="cats")
    synset = project.synsets.visible().get()
    held = {
        "True labels": synset.truths.filter(action=None).count() * 6,
        "Expert labels": synset.verdicts.count(),
        "One worker": sum(worker == "ann" for _, worker in counted(project, "cats")),
    }
    assert held == dict.fromkeys(held, 0) | {answer: 6}


def test_a_new_synset_whose_zip_fails_does_not_stay(project, web, admin):
    def create(data):
        sent = {"name": "cats", "choices": "yes\nno", "file": file(data, "photos.zip")}
        response = web(admin).post(reverse("new-synset", args=[project.pk]), sent)
        drain()
        return response

    create(photos("cats")[:200])
    assert not project.synsets.visible().exists()
    assert create(photos("cats")).status_code == 302
    assert project.synsets.visible().get().current.image_count == 6


def test_workers_of_unrelated_files_are_one_person_only_when_asked(project, cats, api, viewer):
    done(upload(project, votes("cars"), "cars.csv", on_clash="apart"))
    done(upload(project, votes("birds"), "birds.csv", images_of="cats"))
    route = f"/api/v1/synsets/{cats.pk}/workers/{project.workers.get(key='a').pk}/synsets/"
    for query, expected in (("", ["birds"]), ("?namesakes=true", ["cars", "birds"])):
        assert [row["name"] for row in api(viewer).get(route + query).json()["results"]] == expected


def test_features_on_the_upload_page_go_with_their_votes_and_are_undone_with_them(send, project, cats):
    files = {"cars.csv": votes("cars"), "cars.zip": photos("cars"), "vectors.npz": features("cars")}
    submit(send(files), "import")
    cars = project.synsets.get(name="cars")
    assert (seeds_in(cats), seeds_in(cars)) == ({}, dict.fromkeys(KEYS, SEEDS["cars"]))
    undo(project.imports.latest("pk"))
    assert not project.vector_sets.exists()
    send({"vectors.npz": features("cats")})
    assert seeds_in(cats) == dict.fromkeys(KEYS, SEEDS["cats"])


def test_features_of_other_images_refuse_the_import_that_they_came_with(project, api, admin):
    sent = [file(votes("cats"), "cats.csv"), file(features("cars", ["77"]), "cars.npz")]
    api(admin).post(f"/api/v1/projects/{project.pk}/imports/", {"file": sent}, format="multipart")
    drain()
    assert "No key matches" in refused(project.imports.get()) and not project.synsets.exists()


MORE = [str(number) for number in range(1, 13)]


def whole(name, keys=KEYS, pictured=KEYS):
    return zipped(
        {f"{name}.csv": votes(name, keys)} | {f"{k}.png": p for k, p in own(name, pictured).items()}
    )


def test_a_longer_zip_of_one_synset_does_not_fill_another_that_was_kept_apart(project, cats, seen):
    done(upload(project, votes("cars"), "cars.csv", on_clash="apart"))
    assert "'cats' and 'cars'" in refused(upload(project, photos("cats", MORE), "cats.zip"))
    assert seen() == {"cats": own("cats"), "cars": NONE}


@pytest.mark.parametrize("together", [True, False])
def test_a_missing_picture_raises_no_question_about_another_synsets(project, cats, seen, together):
    if together:
        done(upload(project, whole("cars", pictured=KEYS[1:]), "cars.zip"))
    else:
        done(upload(project, photos("cars", KEYS[1:]), "cars.zip", synset="cars"))
        done(upload(project, votes("cars"), "cars.csv"))
    assert seen() == {"cats": own("cats"), "cars": own("cars") | {"1": None}}


def test_two_questions_in_one_zip_share_its_pictures_and_no_other_synsets(send, project, cats, seen):
    files = {f"{name}.csv": votes(name) for name in ("cars", "birds")}
    page = send({"all.zip": zipped(files | {f"{key}.png": data for key, data in own("cars").items()})})
    assert [card["words"] for card in page.context["form"].options] == ["For all of these"]
    submit(pick(page, "For all"), "import")
    assert seen() == {"cats": own("cats"), "cars": own("cars"), "birds": own("cars")}


def test_taking_waiting_pictures_joins_no_other_synset(send, project, seen):
    done(upload(project, votes("cats"), "cats.csv"))
    for name in ("birds", "cars"):
        done(upload(project, photos(name), f"{name}.zip", on_clash="apart"))
    submit(pick(send({"cars.csv": votes("cars")}), "Those of 'cars.zip'"), "import")
    assert seen() == {"cats": NONE, "cars": own("cars")}
    assert project.image_sets.count() == 2


def test_the_second_batches_of_two_synsets_both_get_the_pictures_that_are_for_both(project, seen):
    for name in ("cats", "cars"):
        done(upload(project, votes(name), f"{name}.csv"))
    done(upload(project, photos("cats", MORE), "all.zip", on_clash="share"))
    for name in ("cats", "cars"):
        done(upload(project, votes(name, MORE[6:]), "more.csv", synset=name))
    assert seen() == {"cats": own("cats", MORE), "cars": own("cats", MORE)}


def test_undoing_votes_takes_back_that_they_are_about_the_same_images(project, cats, seen):
    undo(done(upload(project, votes("cars"), "cars.csv", on_clash="share")))
    done(upload(project, photos("cars"), "cars.zip", synset="cars"))
    done(upload(project, votes("cars"), "cars.csv"))
    assert seen() == {"cats": own("cats"), "cars": own("cars")}


def test_a_failed_import_leaves_a_synset_with_the_pictures_that_wait_for_it(project, cats, seen, api, admin):
    done(upload(project, photos("cars"), "cars.zip", synset="cars"))
    before = holdings(project)
    sent = [file(votes("cars"), "cars.csv"), file(features("cars", ["77"]), "cars.npz")]
    fields = {"file": sent, "mapping": '{"images_of": "cats"}'}
    api(admin).post(f"/api/v1/projects/{project.pk}/imports/", fields, format="multipart")
    drain()
    assert "No key matches" in refused(project.imports.latest("pk")) and holdings(project) == before
    done(upload(project, votes("cars"), "cars.csv"))
    assert seen()["cars"] == own("cars")


def delete(synset):
    deletion.start_synset(synset, synset.name, user=None)
    drain()


def test_pictures_that_came_with_a_deleted_synsets_votes_go_with_it(project, seen):
    done(upload(project, whole("cats", pictured=MORE), "cats.zip"))
    delete(project.synsets.get())
    assert not project.pictures.exists()
    done(upload(project, votes("cars"), "cars.csv"))
    assert seen() == {"cars": NONE}


def test_the_same_bytes_do_not_go_to_the_synset_that_has_a_deleted_ones_name(project):
    done(upload(project, votes("cats"), "votes.csv"))
    delete(project.synsets.get())
    done(upload(project, votes("cars", MORE[6:]), "votes.csv"))
    assert "on_merge" in refused(upload(project, votes("cats"), "votes.csv"))


def test_a_feed_can_name_the_synset_whose_images_it_is_about(project, cats, seen, api, admin):
    done(upload(project, whole("cars"), "cars.zip"))
    vote = [{"image": "1", "worker": "w", "label": "red"}]
    synsets.finish(api(admin).post(f"/api/v1/projects/{project.pk}/votes/?synset=red&images_of=cars", vote))
    assert seen()["red"] == own("cars", ["1"])


def test_expert_and_true_labels_of_one_upload_are_each_asked_about(send, project):
    tables = {
        name: to_csv([(key, "cats-0") for key in keys], ("image", "label"))
        for name, keys in (("expert.csv", KEYS[:2]), ("truth.csv", KEYS))
    }
    page = send({"cats.csv": votes("cats")} | tables)
    submit(pick(pick(page, "Expert labels"), "True labels"), "import")
    synset = project.synsets.get()
    assert (synset.verdicts.count(), synset.truths.filter(action=None).count()) == (2, 1)


def test_pictures_follow_their_votes_to_a_name_that_is_typed_later(send, project, seen):
    page = send(
        {"a.csv": votes("cats"), "b.csv": votes("cars"), "1.zip": photos("cats"), "2.zip": photos("cars")}
    )
    page = pick(pick(page, "For 'a'"), "For 'b'")
    submit(page, "import", synset="cats")
    assert seen() == {"cats": own("cats"), "b": own("cars")}


def test_features_of_another_width_replace_no_file(project, cats, post):
    wide = io.BytesIO()
    np.savez(wide, image=KEYS, features=np.eye(6))
    for data in (features("cats"), wide.getvalue()):
        assert post("features", data, "features.npz").status == "done"
    assert project.vector_sets.filter(active=True).count() == 2
