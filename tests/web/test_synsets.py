"""Synsets and images before any vote, and deleting them again."""

import json

import pytest
from django.urls import reverse

from crowdweb.collecting.workers import simulation
from crowdweb.imports.models import Import
from crowdweb.synsets.models import AddedImage, Synset
from crowdweb.votes.models import Vote
from tests.factories import drain, import_rows
from tests.web.importing import counted, done, file, holdings, picture, stored_files, undo, upload
from tests.web.synsets import add, create, finish, listed, pictures, shown


@pytest.fixture
def client(api, admin):
    return api(admin)


def labels(client, synset, query=""):
    rows = client.get(f"/api/v1/synsets/{synset.pk}/labels/{query}").json()["results"]
    return {row["image"]: row["label"] for row in rows}


def release(client, project):
    finish(client.post(f"/api/v1/projects/{project.pk}/releases/", {"name": "v1"}))
    return project.releases.get()


def test_a_new_synset_shows_at_once_and_is_empty(client, project):
    fields = {
        "name": "pets",
        "choices": ["dog", "cat"],
        "choice_definitions": {"cat": "purrs"},
        "definition": "d",
    }
    pk = client.post(f"/api/v1/projects/{project.pk}/synsets/", fields).json()["id"]
    (row,) = client.get(f"/api/v1/projects/{project.pk}/overview/").json()["results"]
    assert (row["id"], row["choices"], row["definition"]) == (pk, ["dog", "cat"], "d")
    assert (row["images"], row["votes"], row["agreement"], row["state"], row["stale"]) == (
        0,
        0,
        0,
        "ready",
        False,
    )
    choices = client.get(f"/api/v1/synsets/{pk}/choices/").json()["results"]
    assert [choice["definition"] for choice in choices] == ["", "purrs"]


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"name": "cat"}, "already has a synset"),
        ({"name": "old"}, "what files call the synset 'cat'"),
        ({"choices": ["yes"]}, "at least 2"),
        ({"choices": ["yes", "YES"]}, "twice"),
        ({"choices": [str(n) for n in range(2001)]}, "the limit is 2,000"),
        ({"choice_definitions": {"maybe": "?"}}, "not one of the choices"),
    ],
)
def test_a_refused_synset_leaves_nothing(client, project, fields, reason):
    client.patch(f"/api/v1/synsets/{create(client, project, 'old').pk}/", {"name": "cat"})
    before = holdings(project)
    response = client.post(
        f"/api/v1/projects/{project.pk}/synsets/", {"name": "n", "choices": ["a", "b"]} | fields
    )
    assert response.status_code == 400 and reason in response.json()["detail"]
    assert holdings(project) == before


def test_the_name_of_an_undone_import_is_free(client, project):
    undo(import_rows(project, [("1", "w", "maybe"), ("2", "w", "Yes")]).imports.get())
    assert create(client, project).current.choice_names == ["no", "yes"]


def test_later_votes_join_the_added_images(client, project):
    synset = create(client, project)
    add(client, synset, pictures("set/7.png", "set/8.png", "set/9.png"))
    assert [row["unvoted"] for row in listed(client, synset).values()] == [True] * 3
    assert labels(client, synset) == {}
    rows = [
        ("7", "w1", "yes"),
        ("https://localhost/x/8.jpg", "w1", "no"),
        ("set/7.png", "w2", "yes"),
        ("new", "w1", "no"),
    ]
    for _ in range(2):
        import_rows(project, rows)
        votes = {key: row["votes"] for key, row in listed(client, synset).items()}
        assert votes == {"new": 1, "set/7.png": 2, "set/8.png": 1, "set/9.png": 0}
    assert labels(client, synset) == {"new": "no", "set/7.png": "yes", "set/8.png": "no"}
    for source in Import.objects.filter(kind="votes"):
        undo(source)
    assert shown(client, synset) == {f"set/{7 + n}.png": picture(n) for n in range(3)}


def test_a_feed_joins_them_too(client, project):
    synset = create(client, project)
    add(client, synset, pictures("set/7.png"))
    finish(
        client.post(
            f"/api/v1/projects/{project.pk}/votes/?synset=cat",
            [{"image": "7", "worker": "w", "label": "YES"}],
        )
    )
    assert counted(project) == {("set/7.png", "w"): "yes"}


def test_pictures_join_earlier_votes_and_the_rest_become_images(client, project):
    synset = import_rows(project, [("7", "w", "yes"), ("8", "w", "no")])
    job = add(client, synset, pictures("a/7.png", "a/9.png"))
    assert (job.result["pictures"]["added"], job.result["skipped"]) == (1, {"missing picture": 1})
    add(client, synset, pictures("b/7.png", seed=5))
    import_rows(project, [("7", "w2", "yes")])
    assert shown(client, synset) == {"7": picture(0), "8": None, "a/9.png": picture(1), "b/7.png": picture(5)}
    assert listed(client, synset)["7"]["votes"] == 2


def test_the_same_folder_again_adds_nothing(client, project):
    synset = create(client, project)
    for paths in (("set/1.png", "set/2.png"), ("set/1.png", "set/2.png"), ("1.png", "2.png")):
        add(client, synset, pictures(*paths))
    assert list(listed(client, synset)) == ["set/1.png", "set/2.png"]


def test_undoing_an_upload_takes_back_its_images_and_its_replacements(client, project):
    synset = create(client, project)
    add(client, synset, pictures("1.png"))
    files = stored_files()
    second = add(client, synset, pictures("1.png", "2.png", seed=3), on_clash="share")
    assert shown(client, synset) == {"1.png": picture(3), "2.png": picture(4)}
    finish(client.post(f"/api/v1/imports/{second.result['import']}/undo/"))
    assert shown(client, synset) == {"1.png": picture(0)} and stored_files() == files


def test_an_unvoted_image_is_exported_once_an_expert_labels_it(client, project):
    synset = create(client, project)
    add(client, synset, picture(1), "one.png")
    finish(
        client.post(f"/api/v1/synsets/{synset.pk}/images/", [{"image": "two", "url": "https://localhost/2"}])
    )
    response = client.post(f"/api/v1/synsets/{synset.pk}/expert-labels/", [{"image": "two", "label": "yes"}])
    assert response.status_code < 300, response.content
    drain()
    assert labels(client, synset) == {"two": "yes"}
    assert shown(client, synset) == {"one.png": picture(1), "two": "https://localhost/2"}


@pytest.mark.parametrize(
    ("items", "reason"),
    [
        (
            [{"image": "a", "url": "javascript:alert(1)//https://x"}],
            "item 1 url: This is not an http(s) address.",
        ),
        ([{"image": "a", "url": "http://x/1"}, {"image": "a", "url": "http://x/2"}], "Item 2"),
        ([{"image": "a", "picture": "http://x/1"}], "no field 'picture'"),
        ([], "empty"),
    ],
)
def test_bad_addresses_are_refused(client, project, items, reason):
    response = client.post(f"/api/v1/synsets/{create(client, project).pk}/images/", items)
    assert reason in response.json()["detail"] and not AddedImage.objects.exists()


def test_a_project_counts_each_image_once(client, web, admin, project):
    def count():
        return web(admin).get(project.get_absolute_url()).context["totals"]["images"]

    for name in ("cat", "dog"):
        import_rows(project, [(f"https://localhost/{key}", "w", "yes") for key in ("a", "b", name)], name)
    assert count() == 4
    for name in ("one", "two"):
        add(client, create(client, project, name), pictures("1.png", "2.png"))
    assert count() == 6
    add(client, Synset.objects.get(name="two"), pictures("1.png", seed=9), on_clash="share")
    assert count() == 7
    for name in ("x", "y"):
        import_rows(project, [("a", "w", "yes")], name)
    assert count() == 9


def test_the_page_takes_a_folder_as_one_file(web, admin, client, project):
    browser, contents = web(admin), {"set/a/1.png": picture(1), "set/b/1.png": picture(2)}
    fields = {"name": "breed", "question": "several", "choices": "tabby: striped\r\n\r\nsiamese", "files": 2}
    address = browser.post(reverse("new-synset", args=[project.pk]), fields).url
    synset = project.synsets.get()
    assert dict(synset.choices.values_list("name", "definition")) == {"tabby": "striped", "siamese": ""}

    def send(sizes):
        paths = file(json.dumps(list(zip(contents, sizes, strict=True))), "blob")
        return browser.post(address, {"file": file(b"".join(contents.values()), "set"), "paths": paths})

    assert "did not arrive whole" in send([1, 2]).text
    assert send(map(len, contents.values())).status_code == 302
    drain()
    assert shown(client, synset) == contents


def test_settings_save_only_what_was_changed(web, expert, client, project):
    synset, _ = create(client, project), create(client, project, "dog")
    address = reverse("synset-settings", args=[synset.pk])
    client.patch(f"/api/v1/synsets/{synset.pk}/", {"definition": "a colleague's"})
    stale = {"initial-name": "cat", "initial-definition": "", "definition": ""}
    assert "already has a synset" in web(expert).post(address, stale | {"name": "dog"}).text
    web(expert).post(address, stale | {"name": "kitten"})
    synset.refresh_from_db()
    assert (synset.name, synset.definition) == ("kitten", "a colleague's")


def test_a_deleted_synset_leaves_nothing_but_its_release(client, project, synset):
    other = import_rows(project, [("x", "w", "yes")], "dog")
    key = synset.current.arrays.read("image_keys")[0]
    add(client, synset, pictures(f"{key}.png", "unvoted.png"))
    client.post(f"/api/v1/synsets/{synset.pk}/expert-labels/", [{"image": key, "label": "yes"}])
    assert (
        client.post(f"/api/v1/synsets/{synset.pk}/audits/", {"run": synset.runs.first().pk}).status_code
        == 201
    )
    uploaded = set(project.pictures.values_list("file", flat=True))
    frozen = release(client, project)
    download = f"/api/v1/projects/{project.pk}/labels/?release=v1&format=csv"
    before = client.get(download).getvalue()
    assert client.delete(f"/api/v1/synsets/{synset.pk}/?confirm=dog").status_code == 400
    finish(client.delete(f"/api/v1/synsets/{synset.pk}/?confirm=cat"))

    assert list(project.synsets.all()) == [other] and Vote.objects.count() == 1
    assert client.get(download).getvalue() == before and before.count(b"\n") == 122
    (kept,) = project.pictures.all()
    assert stored_files() & uploaded == {kept.file.name}
    assert holdings(project)["Arrays"] == frozen.parts.count() + other.snapshots.count() + other.runs.count()
    assert shown(client, import_rows(project, [(key, "w", "no")])) == {key: None}
    undo(project.imports.earliest("pk"))


def test_keeping_only_choices_without_votes_is_refused_at_once(client, synset):
    before, address = synset.current.choice_names, f"/api/v1/synsets/{synset.pk}/choices/"
    ignored = [
        {"id": choice["id"], "name": choice["name"], "ignored": True} for choice in synset.current.choices
    ]
    assert client.put(address, ignored).status_code == 400
    reply = client.put(address, [*ignored, {"name": "maybe"}])
    assert reply.status_code == 400 and "No vote would count" in reply.json()["detail"]
    assert [row["name"] for row in client.get(address).json()["results"] if not row["ignored"]] == before


def test_a_synset_is_deleted_while_its_jobs_wait(client, project, synset):
    deletion = client.delete(f"/api/v1/synsets/{synset.pk}/?confirm=cat")
    client.delete(f"/api/v1/synsets/{synset.pk}/?confirm=cat")
    client.post(f"/api/v1/synsets/{synset.pk}/runs/", {"method": "tag"})
    client.put(f"/api/v1/synsets/{synset.pk}/choices/", [{"name": "maybe"}])
    client.post(f"/api/v1/synsets/{synset.pk}/images/", [{"image": "late"}])
    client.post(
        f"/api/v1/synsets/{synset.pk}/images/", {"file": file(picture(1), "1.png")}, format="multipart"
    )
    finish(deletion)
    assert set(project.jobs.values_list("error", flat=True)) == {"", "1.png: Its synset has been deleted."}
    assert not project.synsets.exists() and holdings(project)["Arrays"] == 0


def test_a_synset_is_deleted_only_once_its_collection_has_ended(client, project):
    synset = create(client, project)
    add(client, synset, pictures("1.png", "2.png"))
    pk = client.post(f"/api/v1/synsets/{synset.pk}/collections/", {"budget": 2}).json()["id"]
    drain()
    address = f"/api/v1/synsets/{synset.pk}/?confirm=cat"
    assert "End it first" in client.delete(address).json()["detail"]
    simulation.run_workers(
        project.collections.get(), truth={"1.png": "no", "2.png": "yes"}, accuracies=[1, 1], run_jobs=drain
    )
    assert Vote.objects.count() == 2
    finish(client.delete(address))
    assert client.get(f"/api/v1/collections/{pk}/").status_code == 404 and not Vote.objects.exists()


def test_a_label_finds_its_image_by_the_key_that_votes_use(client, project):
    synset = create(client, project)
    add(client, synset, pictures("set/7.png", "set/8.png"))
    import_rows(project, [("7", "w", "yes")])
    client.post(f"/api/v1/synsets/{synset.pk}/expert-labels/", [{"image": "7", "label": "no"}])
    done(upload(project, "image,label\n8,yes\n", kind="labels"))
    assert labels(client, synset) == {"set/7.png": "no", "set/8.png": "yes"}


def test_a_removed_image_takes_its_votes_labels_and_picture(client, project):
    rows = [(key, "w", label) for key, label in (("1", "yes"), ("2", "no"))]
    synset, other = import_rows(project, rows), import_rows(project, rows, "dog")
    add(client, synset, pictures("1.png", "3.png", "4.png"))
    client.post(f"/api/v1/synsets/{synset.pk}/expert-labels/", [{"image": "1", "label": "no"}])
    uploaded = set(project.pictures.values_list("file", flat=True))
    address = f"/api/v1/synsets/{synset.pk}/images/"
    assert "'5' is not in this synset" in client.delete(f"{address}?image=1&image=5").json()["detail"]
    finish(client.delete(f"{address}?image=1&image=3.png"))
    assert shown(client, synset) == {"2": None, "4.png": picture(2)}
    assert labels(client, synset) == {"2": "no"} and len(labels(client, other)) == 2
    assert len(stored_files() & uploaded) == 1 and synset.key_images.count() == 1


def test_a_deleted_picture_gives_way_to_the_one_before(client, project):
    synset = import_rows(project, [("1", "w", "yes")])
    add(client, synset, pictures("1.png", "2.png"))
    release(client, project)
    add(client, synset, pictures("1.png", seed=7), on_clash="share")
    for key, expected in (("1", picture(0)), ("1", None), ("2.png", None)):
        finish(client.delete(listed(client, synset)[key]["url"]))
        assert shown(client, synset)["1"] == expected
    assert list(listed(client, synset)) == ["1"]
    assert [client.get(f"/api/v1/pictures/{p.pk}/").getvalue() for p in project.pictures.all()] == [
        picture(0)
    ]


def test_the_api_renames_no_synset_to_a_name_that_votes_would_take_for_another(client, project):
    cat, dog = create(client, project, "old"), create(client, project, "dog")
    assert client.patch(f"/api/v1/synsets/{cat.pk}/", {"name": "cat"}).status_code == 200
    address = f"/api/v1/synsets/{dog.pk}/"
    for name, reason in (("cat", "already has a synset"), ("old", "what files call the synset 'cat'")):
        response = client.patch(address, {"name": name, "definition": "Barks."})
        assert response.status_code == 400 and reason in response.json()["detail"]
    assert Synset.objects.values_list("name", "definition").get(pk=dog.pk) == ("dog", "")

    # Namesakes that are stored already can still be read, edited and sent back whole.
    Synset.objects.filter(pk=dog.pk).update(name="cat")
    assert client.patch(address, client.get(address).json() | {"definition": "Barks."}).status_code == 200
