import numpy as np
import pytest
from django.urls import reverse

from crowdweb.review.likeness import tasks
from crowdweb.review.likeness.models import Likeness
from crowdweb.runs.labels import final_run
from crowdweb.synsets.features import vector_files
from crowdweb.synsets.features.models import VectorSet
from crowdweb.synsets.models import Image, Synset
from tests.factories import drain, import_rows, run
from tests.pixels.storing import pets, upload_features
from tests.web.test_review_lists import turn
from tests.web.test_runs import finals, say


@pytest.fixture
def mapped(project):
    return pets(project)


def keys(response):
    return [tile.image.key for tile in response.context["tiles"]]


def groups(response):
    return [sorted(tile.image.key for tile in tiles) for _, tiles in response.context["groups"]]


def test_an_images_page_gets_its_neighbours_with_their_labels(mapped, viewer, web, api):
    page = web(viewer).get(reverse("similar", args=[mapped.pk, Image.objects.get(key="02").pk]))
    shown = [(tile.image.key, tile.label, is_copy) for tile, is_copy in page.context["shown"]]
    labels = finals(mapped)
    assert shown[0] == ("04", labels["04"]["label"], True) and not any(is_copy for *_, is_copy in shown[1:])
    assert all(int(key) % 2 == 0 and label == labels[key]["label"] for key, label, _ in shown)
    assert (
        f"{sum(label == 'cat' for _, label, _ in shown)} of the 12 have this image's final label, cat"
        in page.text
    )
    listed = api(viewer).get(f"/api/v1/synsets/{mapped.pk}/similar/?image=02").json()["results"]
    assert [(row["image"], row["label"], row["duplicate"]) for row in listed] == shown
    assert api(viewer).get(f"/api/v1/synsets/{mapped.pk}/similar/?image=none").status_code == 404


def test_a_group_waits_until_its_labels_agree_or_are_all_experts(mapped, expert, web, api):
    def waiting(query=""):
        return groups(web(expert).get(reverse("duplicates", args=[mapped.pk]) + query))

    say(mapped, expert, {"02": "dog"})
    assert waiting() == [["02", "04"]]
    assert waiting("?show=all") == [["01", "03", "05"], ["02", "04"]]
    assert (waiting("?show=all&from=2"), waiting("?group=1")) == ([["02", "04"]], [["01", "03", "05"]])
    listed = api(expert).get(f"/api/v1/synsets/{mapped.pk}/duplicates/?limit=4").json()
    assert [(row["image"], row["group"], row["open"]) for row in listed["results"][2:]] == [
        ("05", 1, False),
        ("02", 2, True),
    ]
    assert [row["image"] for row in api(expert).get(listed["next"]).json()["results"]] == ["04"]
    say(mapped, expert, {"04": "cat"})
    assert waiting() == []


def test_outliers_are_a_queue(mapped, viewer, web, api):
    assert keys(web(viewer).get(reverse("outliers", args=[mapped.pk]))) == ["59"]
    assert [
        row["image"] for row in api(viewer).get(f"/api/v1/synsets/{mapped.pk}/outliers/").json()["results"]
    ] == ["59"]


def test_the_regions_share_out_the_images_and_their_sentences_are_true(mapped, viewer, web):
    client, url, labels, seen = web(viewer), reverse("map", args=[mapped.pk]), finals(mapped), []
    for region in client.get(url).context["regions"]:
        inside = [labels[key] for key in keys(client.get(url, {"region": str(region.box)}))]
        seen += [row["image"] for row in inside]
        assert region.images == len(inside)
        assert region.share == np.mean([row["label"] == region.label for row in inside])
        assert region.doubtful == sum(row["probability"] < 0.8 for row in inside)
        assert (np.diff([row["probability"] for row in inside]) > -0.005).all()
    assert sorted(seen) == sorted(labels)
    dog = mapped.current.choices[1]["id"]
    assert {labels[key]["label"] for key in keys(client.get(url, {"label": dog}))} == {"dog"}


@pytest.mark.parametrize(
    "text", ["", "1,2", "9,9,1,1", "a,b,c,d", "0,0,99999,9", "²,0,1,1", "999,999,1000,1000"]
)
def test_a_mangled_address_still_gives_a_map(mapped, viewer, web, text):
    query = dict.fromkeys(("region", "view", "label", "show", "from", "labelled"), text)
    assert web(viewer).get(reverse("map", args=[mapped.pk]), query).status_code == 200


def test_the_dots_are_sent_again_only_when_a_label_changes(mapped, expert, web):
    client, url = web(expert), reverse("map-dots", args=[mapped.pk])
    first = client.get(url)
    assert len(first.content) == 6 * 60
    assert client.get(url, headers={"If-None-Match": first["ETag"]}).status_code == 304
    say(mapped, expert, {"02": "dog"})
    second = client.get(url, headers={"If-None-Match": first["ETag"]})
    assert sum(second.content[240:300]) == sum(first.content[240:300]) + 1


def test_the_map_follows_images_that_come_and_go_and_the_features(project, mapped, admin, web, api):
    def on_map():
        return web(admin).get(reverse("map", args=[mapped.pk])).context.get("mapped")

    import_rows(project, [("60", "a", "cat"), ("no features", "a", "cat")], "pets")
    assert on_map() == 61
    api(admin).post(f"/api/v1/imports/{project.imports.latest('pk').pk}/undo/")
    drain()
    assert on_map() == 60
    vector_files.remove(VectorSet.objects.get(), user=None)
    drain()
    assert (
        on_map() is None and "The map needs features" in web(admin).get(reverse("map", args=[mapped.pk])).text
    )
    upload_features(project, {"01": [1], "02": [1]})
    assert "the same for every image" in web(admin).get(reverse("duplicates", args=[mapped.pk])).text


def test_a_long_job_hands_the_other_synsets_on_and_unchanged_ones_are_left_alone(project, monkeypatch):
    monkeypatch.setattr(tasks, "_SECONDS", 0)
    for name in "abc":
        import_rows(project, [(f"{name}{n}", "w", choice) for n, choice in enumerate("xyx")], name)
    upload_features(project, {f"{name}{n}": [n] for name in "abc" for n in range(3)})
    before = set(Likeness.objects.values_list("synset", "arrays"))
    assert len(before) == 3 == project.jobs.filter(kind="likeness").count()
    upload_features(project, {"b0": [5], "b1": [1], "b2": [2]})
    after = set(Likeness.objects.values_list("synset", "arrays"))
    assert [pk for pk, _ in after - before] == [Synset.objects.get(name="b").pk]


def test_the_queues_claim_nothing_about_images_that_were_not_compared(mapped, viewer, web):
    def page(name):
        return web(viewer).get(reverse(name, args=[mapped.pk])).text

    assert "Nothing left to check" in page("duplicates") and "not compared" not in page("outliers")
    import_rows(mapped.project, [(key, "a", "cat") for key in ("no features", "none either")], "pets")
    assert "Nothing left to check" not in page("duplicates")
    assert "among the 60 images compared" in page("duplicates")
    assert all("2 images were not compared" in page(name) for name in ("duplicates", "outliers"))


WHOLE = "0,0,1000,1000"


@pytest.mark.parametrize("between", ["nothing", "a run"])
@pytest.mark.parametrize("only", [False, True])
def test_labelling_a_page_of_a_region_skips_none_of_the_rest(mapped, expert, web, only, between):
    client, labels = web(expert), finals(mapped)
    query = {"region": WHOLE} | ({"label": mapped.current.choices[0]["id"]} if only else {})
    page, seen = client.get(reverse("map", args=[mapped.pk]), query), []
    while page:
        seen += keys(page)
        say(mapped, expert, dict.fromkeys(keys(page), "dog"))
        if between == "a run":
            run(mapped, "auto")
        page = turn(client, page)
    assert len(seen) > 24 and len(seen) == len(set(seen))
    now = finals(mapped)
    assert {key for key in labels if labels[key]["label"] == now[key]["label"] == "cat" or not only} <= set(
        seen
    )


@pytest.mark.parametrize("name", ["map", "queue"])
def test_pages_start_again_when_the_run_that_ordered_them_is_gone(mapped, viewer, web, name):
    client = web(viewer)
    first = client.get(reverse(name, args=[mapped.pk]))
    earlier = final_run(mapped)
    run(mapped, "auto")
    earlier.delete()
    again = turn(client, first)
    assert "this is the start again" in again.text and keys(again) == keys(first)


def test_a_whole_region_is_labelled_and_undone_as_one(mapped, expert, admin, web):
    say(mapped, admin, {"02": "cat"})
    client, before = web(expert), finals(mapped)
    page = client.get(reverse("map", args=[mapped.pk]), {"region": WHOLE})
    assert "Give this label to all 60 images" in page.text
    url = reverse("map-label", args=[mapped.pk], query={"region": WHOLE})
    sent = {"answer": mapped.current.choices[1]["id"], "count": 60, "layout": page.context["layout"]}

    for outdated in ({"count": 59}, {"layout": "0"}):
        assert "Nothing was labelled" in client.post(url, sent | outdated, follow=True).text
    assert finals(mapped) == before

    done = client.post(url, sent, follow=True)
    assert "You labelled 59 images <q>dog</q>" in done.text
    assert {key for key, row in finals(mapped).items() if row["label"] != "dog"} == {"02"}
    assert "judged every image of this region already" in client.post(url, sent, follow=True).text
    client.post(reverse("undo", args=[mapped.pk]), {"action": done.context["labelled"]["label"].action})
    assert [row["label"] for row in finals(mapped).values()] == [row["label"] for row in before.values()]


def test_near_duplicates_are_named_and_none_is_skipped_when_an_earlier_one_leaves(mapped, admin, web, api):
    assert 'title="03"' in web(admin).get(reverse("duplicates", args=[mapped.pk]), {"show": "all"}).text
    client = api(admin)
    first = client.get(f"/api/v1/synsets/{mapped.pk}/duplicates/?limit=2").json()
    assert [row["image"] for row in first["results"]] == ["01", "03"]
    kept = Likeness.objects.get()
    client.delete(f"/api/v1/synsets/{mapped.pk}/images/?image=01")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tasks, "_map", lambda *args: None)  # The next page is asked for before the new map.
        drain()
    assert Likeness.objects.get() == kept
    assert [row["image"] for row in client.get(first["next"]).json()["results"]] == ["05", "02"]
