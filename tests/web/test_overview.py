import re
from collections import Counter

import pytest
from django.core.cache import cache
from django.db import connection
from django.test.utils import CaptureQueriesContext

from crowdweb.core.jobs.models import Job
from crowdweb.experts.answers import answers_by_name
from crowdweb.experts.labelling import keys
from crowdweb.releases.paragraph import paragraph
from crowdweb.runs import scheduler
from crowdweb.runs.labels import final_run
from tests import factories
from tests.collecting import Collection, photo_synset
from tests.photos import key, lie, truth
from tests.releasing import freeze, overrule
from tests.web.synsets import add, create, pictures


def split_synset(project, name, split):
    rows = [
        (f"{name}{i}", f"w{w}", "no" if w == 0 and i < split else "yes") for i in range(9) for w in range(3)
    ]
    return factories.import_rows(project, rows, name)


@pytest.fixture
def three(project):
    return [split_synset(project, name, split) for name, split in (("calm", 0), ("torn", 8), ("mixed", 3))]


def overview(client, project, query=""):
    return client.get(f"/api/v1/projects/{project.pk}/overview/?{query}").json()["results"]


def label(synset, user, count=None):
    yes = answers_by_name(synset)["yes"]
    keys.label(synset, user, [(key.image_id, yes) for key in synset.key_images.all()[:count]])


def test_the_most_contested_unlabelled_synset_comes_first(api, web, expert, project, three):
    _, torn, mixed = three
    assert [row["name"] for row in overview(api(expert), project)] == ["torn", "mixed", "calm"]
    assert web(expert).get(f"/projects/{project.pk}/next/").url == f"/synsets/{torn.pk}/label/"
    label(torn, expert)
    assert web(expert).get(f"/projects/{project.pk}/next/").url == f"/synsets/{mixed.pk}/label/"
    assert [row["name"] for row in overview(api(expert), project, "state=running")] == ["torn"]
    factories.drain()
    assert [row["name"] for row in overview(api(expert), project, "state=ready")] == ["torn"]
    assert [row["name"] for row in overview(api(expert), project, "search=MIX")] == ["mixed"]


def test_an_import_asks_for_key_images_only_while_some_wait(web, expert, three):
    url = three[1].imports.get().get_absolute_url()
    assert "Label the key images" in web(expert).get(url).text
    label(three[1], expert)
    assert "Label the key images" not in web(expert).get(url).text


def test_labelling_each_page_of_the_overview_skips_no_synset(api, expert, project, three):
    client, seen = api(expert), []
    url = f"/api/v1/projects/{project.pk}/overview/?state=to-label&limit=1"
    while url:
        answer = client.get(url).json()
        for row in answer["results"]:
            label(project.synsets.get(pk=row["id"]), expert)
            seen.append(row["name"])
        url = answer["next"]
    assert seen == ["torn", "mixed", "calm"]


def test_labels_that_auto_overturns_outrank_mere_dissent(web, viewer, project, synset):
    rows = [(i, f"w{w}", "ny"[(i % 2) ^ (w == i % 5)]) for i in range(400) for w in range(5)]
    noisy = factories.import_rows(project, rows, "noisy")
    assert noisy.current.contested_count > synset.current.contested_count
    shown = web(viewer).get(project.get_absolute_url()).context["synsets"]
    assert [(row, row.gain) for row in shown] == [(synset, final_run(synset).disagreement_count), (noisy, 0)]


def test_undefined_alpha_gives_its_reason(web, viewer, three):
    page = web(viewer).get(three[0].get_absolute_url()).text
    assert "Alpha is undefined because every vote that can be compared is the same" in page


def test_all_stale_synsets_run_as_one_job_and_keep_their_method(api, expert, project, three):
    calm, torn, mixed = three
    scheduler.choose(torn, factories.run(torn, "tag", window=4))
    label(torn, expert, 1)
    label(mixed, expert, 1)
    client = api(expert)
    assert {row["name"] for row in overview(client, project, "state=stale")} == {"torn", "mixed"}
    job = client.post(f"/api/v1/projects/{project.pk}/runs/").json()["job"]
    assert client.post(f"/api/v1/projects/{project.pk}/runs/").json()["job"] == job
    factories.drain()
    assert (Job.objects.get(pk=job).status, Job.objects.get(pk=job).progress) == ("done", 1)
    assert overview(client, project, "state=stale") == []
    assert (str(final_run(torn)), calm.runs.count()) == ("tag (window 4)", 1)


def test_queries_do_not_grow_with_the_synsets(web, viewer, project, three):
    def queries():
        client = web(viewer)
        cache.clear()
        with CaptureQueriesContext(connection) as captured:
            for url in ("/", project.get_absolute_url(), three[1].get_absolute_url()):
                assert client.get(url).status_code == 200
        return len(captured)

    before = queries()
    factories.import_text(
        project,
        factories.to_csv(
            [(f"s{i}", "a", "w", "yes") for i in range(60)], ("synset", "image", "worker", "label")
        ),
    )
    assert queries() == before


def test_users_text_stays_text(web, admin, project):
    text = '<img src=x onerror="alert(1)">'
    synset = factories.import_rows(project, [(text, "w1", text), (text, "w2", "b")], name=text)
    client = web(admin)
    client.post(f"/synsets/{synset.pk}/definition/", {"definition": text})
    client.post("/", {"name": text})
    for url in ("/", project.get_absolute_url(), synset.get_absolute_url(), f"/synsets/{synset.pk}/label/"):
        page = client.get(url, {"search": text}).text
        assert "<img src=x" not in page and "&lt;img src=x" in page


def test_a_mangled_filter_is_left_out(web, viewer, project, three):
    response = web(viewer).get(project.get_absolute_url(), {"order": "password", "search": "\0", "page": "x"})
    assert [synset.name for synset in response.context["synsets"]] == ["torn", "mixed", "calm"]


def test_the_final_counts_are_the_exports(api, web, admin, project, synset, crowd):
    def check():
        synset.refresh_from_db()
        rows = api(admin).get(f"/api/v1/synsets/{synset.pk}/labels/?limit=5000").json()["results"]
        page = web(admin).get(synset.get_absolute_url()).context
        assert {c["name"]: c["final"] for c in page["choices"]} == Counter(row["label"] for row in rows)
        assert page["unlabelled"] == synset.current.image_count - len(rows)

    check()
    add(api(admin), synset, pictures("a.png", "b.png"))
    overrules = [{"image": key, "label": "yes"} for key in [*crowd.votes.images[:9], "a.png"]]
    api(admin).post(f"/api/v1/synsets/{synset.pk}/expert-labels/", overrules)
    check()
    # A chosen run stays while images come before its own, and a choice is added and the others swap places.
    scheduler.choose(synset, factories.run(synset, "sens-spec"))
    factories.import_rows(project, [("!", "w", "maybe"), ("!!", "w", "no")])
    yes = synset.choices.get(name="yes")
    api(admin).put(f"/api/v1/synsets/{synset.pk}/choices/", [{"id": yes.pk, "name": "yes"}])
    factories.drain()
    check()
    assert final_run(synset).snapshot != synset.current


def test_a_decided_tie_is_no_overturned_majority(web, viewer, project):
    rows = [(i, f"w{w}", "ny"[i % 2]) for i in range(20) for w in range(3)]
    synset = factories.import_rows(project, [*rows, ("tied", "w0", "y"), ("tied", "new", "n")])
    assert final_run(synset).disagreement_count == 1
    assert "auto overturns 0 majorities and decides 1 tie" in web(viewer).get(synset.get_absolute_url()).text


def test_many_choices_come_by_their_final_labels_a_page_at_a_time(api, web, admin, project):
    synset = create(api(admin), project, choices=[f"c{n}" for n in range(1000)])
    factories.import_rows(project, [(1, "w", "c900"), (2, "w", "c900"), (3, "w", "c7")])
    choices = web(admin).get(synset.get_absolute_url()).context["choices"]
    assert len(choices) == 50
    assert [(c["name"], c["final"]) for c in choices[:3]] == [("c900", 2), ("c7", 1), ("c0", 0)]


def step(client, owner):
    """The heading of the next step, and its one button."""
    page = client.get(owner.get_absolute_url()).text
    (card,) = re.findall(r'aria-label="What to do next">(.*?)</section>', page, re.DOTALL)
    assert len(re.findall('class="button|<button class', card)) == 1
    found = re.search(r'<h2>(.*?)</h2>.*class="(?:button )?primary"[^>]*>(.*?) ?<', card, re.DOTALL)
    return found.groups()


def test_each_overview_has_one_next_step_from_empty_to_released(api, web, admin, viewer, project):
    client, reader = web(admin), web(viewer)
    empty = client.get(project.get_absolute_url()).text
    assert "Upload votes" in empty and "Start from pictures" in empty and "We are a few raters" in empty
    (check,) = re.findall(r'href="([^"]+)">Check a data set', empty)
    assert re.search(r'value="dataset"[^>]* checked', client.get(check).text)
    assert "Upload votes" not in reader.get(project.get_absolute_url()).text

    synset = create(api(admin), project, choices=["no", "yes"])
    assert step(client, project) == (f"{synset} has no images yet", "Open it")
    assert step(client, synset) == ("Add the images", "Add images")
    upload = f'href="/projects/{project.pk}/upload/">Upload<'
    assert upload in client.get(project.get_absolute_url()).text
    assert upload not in reader.get(project.get_absolute_url()).text

    add(api(admin), synset, pictures("a.png", "b.png"))
    assert step(client, project) == (f"{synset} has no votes yet", "Open it")
    assert step(client, synset) == ("2 images wait for labels", "Start labelling")
    assert step(reader, synset) == ("2 images wait for labels", "See the images")
    api(admin).post(f"/api/v1/synsets/{synset.pk}/collections/", {})
    factories.drain()
    assert step(client, synset) == ("2 images wait for labels", "Share the link")

    rows = [(f"{name}.png", f"w{w}", "no" if w == 0 else "yes") for name in "ab" for w in range(3)]
    factories.import_rows(project, rows, synset.name)
    assert step(client, project) == ("1 synset waits for an expert", "Label the next synset")
    assert step(client, synset) == ("Label 2 key images", "Start labelling")
    assert step(reader, project) == ("Take the labels as they stand", "Export the labels")

    synset.refresh_from_db()
    label(synset, admin)
    factories.drain()
    assert step(client, project) == ("No key image waits", "Release the labels")
    assert step(client, synset) == ("auto overturns 0 majorities", "Measure the error rate")

    api(admin).post(f"/api/v1/synsets/{synset.pk}/expert-labels/", [{"image": "a.png", "label": "no"}])
    assert step(client, project) == ("The labels of 1 synset are out of date", "Run 1 stale synset")
    assert step(client, synset) == ("The labels are out of date", "Run it again")


def test_raters_are_led_to_the_meeting_and_a_release_not_to_key_images(api, web, admin, project):
    synset, client = photo_synset(api(admin), project, count=6), web(admin)
    collection = Collection(api(admin), synset, votes_per_image=2)
    collection.run([collection.join("ann")])
    assert step(client, project) == ("The raters are at work on red", "Open it")
    assert step(client, synset) == ("The raters are at work", "See how far they are")

    collection.run([collection.join("bob")], lambda number: lie(number) if number == 2 else truth(number))
    assert step(client, project) == ("The raters differ on 1 image of red", "Hold the meeting")
    assert step(client, synset) == ("Settle 1 image on which the raters differ", "Hold the meeting")

    overrule(synset, admin, {key(2): truth(2)})
    client.post(f"/synsets/{synset.pk}/refresh/")
    factories.drain()
    assert keys.open_count(synset)
    assert step(client, project) == ("Enough is labelled", "Release the labels")
    assert step(client, synset) == ("Nothing is left to settle", "Release the labels")

    crowds = split_synset(project, "crowd's", 1)
    assert step(client, project) == ("1 synset waits for an expert", "Label the next synset")
    assert client.get(f"/projects/{project.pk}/next/").url == f"/synsets/{crowds.pk}/label/"


def test_an_expert_with_no_crowd_is_led_on_to_a_release(api, web, admin, expert, project):
    synset, client = photo_synset(api(admin), project, count=3), web(expert)
    for numbers, then in (
        ([0], ("Go on labelling red", "Open it")),
        ([1, 2], ("No key image waits", "Release the labels")),
    ):
        said = [{"image": key(number), "label": truth(number)} for number in numbers]
        api(expert).post(f"/api/v1/synsets/{synset.pk}/expert-labels/", said)
        factories.drain()
        assert step(client, project) == then
    assert "with no votes. No method labelled any image: an expert gave 3 labels." in paragraph(
        freeze(project), None
    )


def test_a_dispute_comes_before_a_new_run(api, web, admin, expert, three):
    synset = three[1]
    label(synset, expert)
    factories.drain()
    api(admin).post(f"/api/v1/synsets/{synset.pk}/expert-labels/", [{"image": "torn0", "label": "no"}])
    assert step(web(expert), synset) == ("Settle 1 dispute", "See the dispute")


def test_an_audit_leads_on_to_the_training_set_and_its_marks_are_counted_apart(
    api, web, expert, project, synset, crowd
):
    client, truth = api(expert), factories.truth_of(crowd)
    taught = [{"image": key.image.key, "label": truth[key.image.key]} for key in synset.key_images.all()]
    client.post(f"/api/v1/synsets/{synset.pk}/expert-labels/", taught)
    factories.drain()
    assert step(web(expert), synset)[1] == "See the disagreements"

    def freeze(name):
        client.post(f"/api/v1/projects/{project.pk}/releases/", {"name": name})
        factories.drain()
        return f"/api/v1/releases/{project.releases.get(name=name).pk}/"

    audit = client.post(f"{freeze('v1')}audits/", {"sample_size": 40}).json()["id"]
    factories.drain()
    sample = client.get(f"/api/v1/release-audits/{audit}/sample/").json()["results"]
    known = {row["image"] for row in taught}
    marks = [
        {
            "synset": "cat",
            "image": row["image"],
            "label": truth[row["image"]] if row["image"] in known else "yes",
        }
        for row in sample
    ]
    assert client.post(f"/api/v1/release-audits/{audit}/marks/", marks).status_code == 200
    assert step(web(expert), synset) == ("The error rate is measured", "Make a training set")

    assert web(expert).get(synset.get_absolute_url()).context["verdicts"]["labelled"] == len(taught)
    release = client.get(freeze("v2")).json()
    corrected = release["card"]["counts"]["by_expert"] - len(taught)
    assert corrected > 0
    assert f"an expert gave 32 labels, besides {corrected} given in earlier audits." in release["paragraph"]
