"""A few raters: the figures, the meeting, and changing one's mind about the choices."""

import pytest
from django.urls import reverse

from aggregation import read_votes
from aggregation.quality.agreement import agreement_report
from crowdweb.synsets.models import Synset
from tests import factories
from tests.factories import images_of, to_csv
from tests.releasing import freeze, overrule, walk

SAID = {"a": "111", "b": "112", "c": "223", "d": "333", "e": "123", "f": "211", "lone": "1"}
ROWS = [(key, w, c) for key, said in SAID.items() for w, c in zip(("ann", "bob", "cy"), said, strict=False)]


@pytest.fixture
def graded(project):
    return factories.import_rows(project, ROWS, "grade")


def figures(client, synset, **query):
    return client.get(reverse("api:agreement", args=[synset.pk]), query).json()


def labels(client, synset):
    return {
        row["image"]: (row["label"], row["source"])
        for row in walk(client, reverse("api:labels", args=[synset.pk]))
    }


def settle(page, name, **more):
    """Press a button of the meeting's screen."""
    value = next(option.value for option in page.context["options"] if option.label == name)
    sent = {"image": page.context["image"].pk, "seen": page.context["standing"].value, "answer": value}
    return page.client.post(page.wsgi_request.get_full_path(), sent | more, follow=True)


def test_the_route_gives_what_the_command_does_without_the_models(project, api, web, admin, tmp_path):
    factories.import_text(project, to_csv([*ROWS, ("a", "ai", "3"), ("lone", "ai", "2")]), models=["ai"])
    synset, client = project.synsets.get(), api(admin)
    (tmp_path / "v.csv").write_text(to_csv(ROWS))
    votes = read_votes(tmp_path / "v.csv")
    assert (
        figures(client, synset)
        == agreement_report(votes)
        != agreement_report(votes, True)
        == figures(client, synset, ordered=True)
    )
    page = web(admin).get(reverse("agreement", args=[synset.pk]))
    assert (
        "On the 6 images with two or more votes, by 3 raters, pairwise agreement was 50.0% (95% CI"
        in page.text
    )
    assert "Settle 4 images" in page.text and "ordinal" not in page.text

    url = reverse("choices", args=[synset.pk])
    sent = {"seen": web(admin).get(url).context["form"]["seen"].value(), "initial-ordered": "False"}
    web(admin).post(url, sent | {"ordered": "on"})
    web(admin).post(url, sent)  # From a tab that was open before.
    assert figures(client, synset) == agreement_report(votes, True)
    page = web(admin).get(reverse("agreement", args=[synset.pk]))
    assert "at most one step apart 94% of the time" in page.text
    assert f"ordinal alpha {agreement_report(votes, True)['alpha']['value']:.2f}" in page.context["sentence"]
    assert [round(share, 2) for _, share in page.context["choices"][0]["cells"]] == [0.62, 0.31, 0.06]
    client.patch(reverse("api:synset", args=[synset.pk]), {"ordered": False})
    assert figures(client, synset) == agreement_report(votes)


def test_the_tables_lead_to_their_images(project, web, viewer, graded):
    def shown(**query):
        page = web(viewer).get(reverse("meeting", args=[graded.pk]), query)
        return "".join(tile.image.key for tile in page.context["tiles"])

    worker, choice = (
        dict(project.workers.values_list("key", "pk")),
        dict(graded.choices.values_list("name", "pk")),
    )
    assert (shown(), shown(worker="x"), shown(worker=999_999), shown(choice=999_999)) == (
        "bcef",
        "bcef",
        "",
        "",
    )
    assert shown(worker=[worker["ann"], worker["bob"]]) == "ef"
    assert (shown(choice=[choice["1"], choice["3"]]), shown(choice=choice["3"])) == ("e", "ce")
    page = web(viewer).get(reverse("agreement", args=[graded.pk]))
    assert f"?worker={worker['ann']}&amp;worker={worker['bob']}" in page.text


def test_the_meeting_settles_each_image_and_leaves_the_figures(project, api, web, admin, expert, graded):
    before, url = figures(api(admin), graded), reverse("meeting", args=[graded.pk])
    first = web(admin).get(url)
    assert [(name, list(map(str, who))) for name, who in first.context["sides"]] == [
        ("1", ["ann", "bob"]),
        ("2", ["cy"]),
    ]
    page = settle(first, "2", note="See the rim")
    assert (page.context["image"].key, page.context["settled"], str(page.context["last"])) == ("c", 1, "2")
    assert "changed this image meanwhile" in settle(first, "3").text

    overrule(graded, expert, {"c": "2"})
    page = settle(web(admin).get(url, {"image": images_of(project).get(key="c").pk}), "3")
    assert not graded.verdicts.filter(mark="disputed").exists()
    web(admin).post(reverse("undo", args=[graded.pk]), {"action": page.context["last"].action})
    page = settle(settle(page, "Ambiguous"), "1")
    assert "All settled" in page.text and "4 of 4 settled" in page.text
    found = labels(api(admin), graded)
    assert [found[key] for key in "bcf"] == [("2", "expert"), ("2", "expert"), ("1", "expert")]
    assert "See the rim" in web(admin).get(url, {"image": first.context["image"].pk}).text
    assert figures(api(admin), graded) == before
    release = api(admin).get(reverse("api:release", args=[freeze(project).pk])).json()
    assert "pairwise agreement was 50.0% (95% CI" in release["paragraph"]
    assert "differed on 4 images, of which an expert label settled 3" in release["paragraph"]


@pytest.mark.parametrize("rows", [[("a", "ann", "1")], [("a", "ann", "1"), ("a", "bob", "1")]])
def test_the_pages_say_what_is_undefined(project, web, viewer, rows):
    synset = factories.import_rows(project, rows)
    page = web(viewer).get(reverse("agreement", args=[synset.pk])).text
    assert (
        "undefined because every vote" if len(rows) > 1 else "No image has two"
    ) in page and "nan" not in page
    assert "Nothing to settle" in web(viewer).get(reverse("meeting", args=[synset.pk])).text


def test_with_many_choices_those_that_got_a_vote_have_the_keys(project, web, expert):
    rows = [(f"i{i}", w, f"c{i + (w == 'bob')}") for i in range(20) for w in ("ann", "bob")]
    synset = factories.import_rows(project, rows)
    page = web(expert).get(reverse("meeting", args=[synset.pk]))
    assert [(one.key, one.label) for one in page.context["voted_for"]] == [("1", "c0"), ("2", "c1")]
    assert len(web(expert).get(reverse("agreement", args=[synset.pk])).context["confused"]) == 20


def split(client, synset, name, *parts):
    url = reverse("api:split-choice", args=[synset.pk, synset.choices.get(name=name).pk])
    answer = client.post(url, [{"name": part} for part in parts])
    factories.drain()
    return answer


def test_a_split_sets_votes_aside_and_never_changes_their_meaning(project, api, web, admin):
    rows = [("1", "ann", "dog"), ("1", "bob", "puppy"), ("2", "ann", "cat"), ("3", "ann", "fox")]
    synset, client = factories.import_rows(project, rows), api(admin)
    ids = dict(synset.choices.values_list("name", "pk"))
    url = reverse("api:choices", args=[synset.pk])
    edits = [{"id": ids[name], "name": name} for name in ("cat", "dog", "fox")]
    client.put(url, [*edits, {"id": ids["puppy"], "name": "puppy", "merged_into": ids["dog"]}])
    factories.drain()
    overrule(synset, admin, {"1": "dog"})
    for parts in (["wolf"], ["wolf", "Wolf"], []):
        assert "at least two" in split(client, synset, "dog", *parts).json()["detail"]
    done = split(client, synset, "dog", "dog", "wolf", "fox").json()
    assert (done["images"], done["collections"]) == (1, [])
    synset = Synset.objects.get()
    assert synset.current.choice_names == ["cat", "dog", "wolf", "fox"]
    assert {key: label for key, (label, _) in labels(client, synset).items()} == {"2": "cat", "3": "fox"}
    aside = [row["name"] for row in walk(client, url) if row.get("split")]
    assert aside == ["dog (before the split)", "puppy"]
    page = web(admin).get(reverse("image", args=[synset.pk, images_of(project).get(key="1").pk]))
    assert page.text.count("This choice has since been split") == 2
    assert "split already" in split(client, synset, aside[0], "a", "b").json()["detail"]

    factories.import_rows(project, [("1", "ann", "dog"), ("1", "bob", "wolf")])
    assert [one["votes"] for one in Synset.objects.get().current.choices] == [1, 1, 1, 1]


def test_the_only_choice_with_votes_can_be_split_and_put_back(project, api, admin):
    synset, client = factories.import_rows(project, [("1", "ann", "vehicle")]), api(admin)
    assert split(client, synset, "vehicle", "car", "truck").status_code == 202
    assert (Synset.objects.get().current.vote_count, Synset.objects.get().current.image_count) == (0, 1)
    old = {"id": synset.choices.get(split=True).pk, "name": "vehicle", "ignored": False}
    client.put(reverse("api:choices", args=[synset.pk]), [old])
    factories.drain()
    assert Synset.objects.get().current.vote_count == 1 and not synset.choices.filter(split=True).exists()
