"""Two synsets whose items are both numbered 1, 2, 3."""

import pytest
from django.core.management import call_command

from crowdweb.imports import uploads
from crowdweb.synsets.models import SynsetImage
from tests.factories import import_rows, to_csv
from tests.web.importing import done, file, finished, holdings, picture, refused, undo, upload, zipped
from tests.web.synsets import pictures, shown

ROWS = [("1", "w", "yes"), ("2", "w", "no")]
FIRST, SECOND, NONE = (
    {"1": picture(0), "2": picture(1)},
    {"1": picture(5), "2": picture(6)},
    {"1": None, "2": None},
)


@pytest.fixture
def seen(api, viewer, project):
    return lambda: {synset.name: shown(api(viewer), synset) for synset in project.synsets.visible()}


def photos(project, seed=0, **mapping):
    return upload(project, pictures("1.png", "2.png", seed=seed), "photos.zip", **mapping)


def with_votes(seed):
    return zipped({"votes.csv": to_csv(ROWS), "1.png": picture(seed), "2.png": picture(seed + 1)})


def from_the_page(project, data, name, **mapping):
    source = uploads.receive(project, file(data, name), mapping, user=None, kind="votes")
    uploads.queue(source, user=None, asks=True)
    return finished(source)


@pytest.mark.parametrize("order", ["votes first", "pictures first", "together"])
def test_pictures_for_a_named_synset_stay_with_it(project, seen, order):
    for name, seed in (("cat", 0), ("dog", 5)):
        if order == "votes first":
            import_rows(project, ROWS, name)
        source = done(
            upload(project, with_votes(seed), "all.zip", synset=name)
            if order == "together"
            else photos(project, seed, synset=name)
        )
        if order == "pictures first":
            import_rows(project, ROWS, name)
        assert source.report["notes"] == []
    import_rows(project, ROWS, "bird")
    assert seen() == {"cat": FIRST, "dog": SECOND, "bird": NONE}
    undo(source)
    assert (
        seen().get("dog", NONE) == NONE
        and seen()["cat"] == FIRST
        and SynsetImage.objects.exclude(picture=None).count() == 2
    )


def test_own_pictures_go_before_the_projects(project, seen):
    import_rows(project, ROWS, "cat"), import_rows(project, ROWS, "dog")
    done(photos(project, 5, synset="dog"))
    assert done(photos(project, on_clash="refuse")).report["notes"] == []
    assert seen() == {"cat": FIRST, "dog": SECOND}


def test_pictures_for_the_project_are_shared_with_a_warning_or_refused(project, seen):
    import_rows(project, ROWS, "cat"), import_rows(project, ROWS, "dog")
    before = holdings(project)
    assert "'cat' and 'dog' have 2 keys in common, such as '1'" in refused(photos(project, on_clash="refuse"))
    assert holdings(project) == before
    assert "share the project's pictures" in done(photos(project)).report["notes"][0]
    assert seen() == {"cat": FIRST, "dog": FIRST}


def test_votes_with_another_synsets_keys_warn_refuse_or_keep_apart(project, seen):
    done(upload(project, with_votes(0), "cat.zip"))
    name = project.synsets.get().name
    assert "in common" in refused(upload(project, to_csv(ROWS), synset="dog", on_clash="refuse"))
    assert "in common" in done(upload(project, to_csv(ROWS), synset="dog")).report["notes"][-1]
    apart = done(upload(project, to_csv(ROWS), synset="bird", on_clash="apart"))
    assert seen() == {name: FIRST, "dog": FIRST, "bird": NONE}
    undo(apart)
    assert not SynsetImage.objects.exists()


def test_the_page_asks(project, seen):
    import_rows(project, ROWS, "cat")
    done(photos(project))
    asked = from_the_page(project, to_csv(ROWS), "dog.csv", synset="dog")
    assert (asked.state, asked.report["question"]["candidates"]) == ("draft", ["share", "apart"])
    done(from_the_page(project, to_csv(ROWS), "dog.csv", synset="dog", on_clash="share"))
    asked = from_the_page(project, pictures("1.png", "2.png", seed=5), "more.zip")
    assert (asked.report["question"]["field"], asked.report["question"]["candidates"]) == (
        "synset",
        ["cat", "dog"],
    )
    assert seen() == {"cat": FIRST, "dog": FIRST}


@pytest.mark.parametrize("folder", ["", "dogs/"])
def test_the_page_asks_before_a_second_synsets_pictures_change_the_firsts(project, seen, web, admin, folder):
    import_rows(project, ROWS, "cat")
    done(
        upload(
            project,
            pictures("1.png", "2.png") if not folder else pictures("cats/1.png", "cats/2.png"),
            "a.zip",
        )
    )
    second = {f"{folder}1.png": picture(5), f"{folder}2.png": picture(6)}
    votes = to_csv([(key, "other", label) for key, _, label in ROWS])
    together = from_the_page(project, zipped({"dog.csv": votes} | second), "dog.zip")
    assert together.report["question"]["field"] == "on_clash"
    uploads.discard(together)

    files = [file(votes, "dog.csv"), file(zipped(second), "dogs.zip")]
    web(admin).post(f"/projects/{project.pk}/upload/", {"file": files})
    asked = finished(project.imports.get(name="dogs.zip"))
    assert asked.report["question"]["candidates"] == ["cat", "dog"]

    done(upload(project, votes, synset="dog", on_clash="apart"))
    assert from_the_page(project, zipped(second), "again.zip").report["question"]["candidates"] == [
        "cat",
        "dog",
    ]
    assert seen() == {"cat": FIRST, "dog": NONE}
    done(from_the_page(project, zipped(second), "again.zip", synset="dog"))
    assert seen() == {"cat": FIRST, "dog": SECOND}


def test_addresses_as_keys_are_no_clash(project):
    for name in ("cat", "dog"):
        import_rows(project, [("https://localhost/1.png", "w", "yes")], name)
    assert done(photos(project, on_clash="refuse")).report["pictures"]["images"] == 1


def test_each_synset_keeps_the_addresses_that_its_file_gave(project, seen):
    for name in ("cat", "dog"):
        rows = [("1", "w", "yes", f"https://localhost/{name}/a.png")]
        done(
            upload(
                project,
                to_csv(rows, ("image", "worker", "label", "url")),
                synset=name,
                image="image",
                picture="url",
            )
        )
    assert seen() == {name: {"1": f"https://localhost/{name}/a.png"} for name in ("cat", "dog")}


def test_label_studios_paths_match_uploaded_files(project, seen):
    keys = ["/data/upload/7/1a2b3c4d-my_cat.png", "/data/local-files/?d=set/dog.png"]
    import_rows(project, [(key, "w", "yes") for key in keys])
    done(upload(project, pictures("my cat.png", "dog.png"), "photos.zip"))
    assert seen() == {"cat": {keys[0]: picture(0), keys[1]: picture(1)}}


@pytest.mark.django_db(transaction=True)
def test_the_command_names_a_synset(project, seen, tmp_path):
    import_rows(project, ROWS, "cat"), import_rows(project, ROWS, "dog")
    (tmp_path / "photos.zip").write_bytes(pictures("1.png", "2.png"))
    call_command("import_images", tmp_path / "photos.zip", "--project", project.name, "--synset", "dog")
    assert seen() == {"cat": NONE, "dog": FIRST}
