"""What the pages say of a round is so."""

import re

import pytest
from django.urls import reverse

from aggregation import priorities
from crowdweb.experts.answers import answers_by_name
from crowdweb.experts.labelling import keys, rounds
from crowdweb.experts.models import LabelPurpose
from crowdweb.runs import scheduler
from tests import factories
from tests.web.test_runs import finals


@pytest.fixture
def say(synset, expert):
    def record(images, name, source=LabelPurpose.KEY):
        answer = answers_by_name(synset)[name]
        keys.label(synset, expert, [(image, answer) for image in images], source)

    return record


@pytest.fixture
def finish(synset, crowd, say):
    def label_truly():
        truth, waiting = factories.truth_of(crowd), list(keys.listed(synset).filter(mark=None))
        for name in ("yes", "no"):
            say([key.image_id for key in waiting if truth[key.image.key] == name], name)
        factories.drain()

    return label_truly


@pytest.fixture
def card(web, expert, synset):
    def read():
        page = web(expert).get(reverse("round-outcome", args=[synset.pk]), headers={"HX-Request": "true"})
        return " ".join(re.sub("<[^>]+>", "", page.text).split())

    return read


def spare_images(synset, count):
    ids = synset.current.arrays.read("images")["id"]
    return ids[keys.are_spare(synset, ids)][:count].tolist()


def test_a_run_is_claimed_only_while_there_is_one(web, expert, synset, say, card):
    images = list(synset.key_images.values_list("image", flat=True))
    say(images, "yes")
    assert "being weighed" in card()
    factories.drain()
    assert "Label 16 more" in card()
    say(images[:1], "no")
    assert "No run has seen them" in card() and "more" not in card()

    client = web(expert)
    refused = client.post(reverse("next-round", args=[synset.pk]), follow=True)
    assert refused.status_code == 200 and "Let one finish first" in refused.text
    client.post(reverse("round-outcome", args=[synset.pk]))
    assert "being weighed" in card()
    factories.drain()
    assert "Label 16 more" in card()


def test_the_button_offers_as_many_as_are_left(synset, say, finish, card):
    finish()
    say(spare_images(synset, 85), "ambiguous", LabelPurpose.REVIEW)
    assert "Label 3 more" in card()
    rounds.add(synset)
    assert keys.open_count(synset) == 3
    finish()
    assert not re.search(r"Label \d+ more", card())


@pytest.mark.parametrize(("method", "parameters"), [("sens-spec", {}), ("auto", {"threshold": 0.7})])
def test_rounds_go_on_beside_a_chosen_run(synset, say, finish, card, method, parameters):
    finish()
    say(spare_images(synset, 1), "yes", LabelPurpose.REVIEW)
    scheduler.choose(synset, factories.run(synset, method, **parameters))
    assert "Label 16 more" in card()
    rounds.add(synset)
    factories.drain()
    finish()
    assert (rounds.standing(synset).round, rounds.standing(synset).other_labels) == (2, 0)
    assert "an earlier run that a reviewer chose" in card()


def test_later_overrules_are_not_credited_to_the_round(synset, say, finish):
    finish()
    rounds.add(synset)
    finish()
    before = rounds.standing(synset)
    say(spare_images(synset, 40), "yes", LabelPurpose.REVIEW)
    assert rounds.standing(synset) == before
    factories.run(synset, "auto")
    assert rounds.standing(synset) == before


def test_overrules_during_the_round_are_named(synset, say, finish, card):
    say(spare_images(synset, 3), "yes", LabelPurpose.REVIEW)
    finish()
    assert "with 3 expert labels given elsewhere" in card()


def test_see_what_changed_shows_the_rounds_own_figure(web, expert, synset, finish):
    finish()
    now = rounds.standing(synset)
    page = web(expert).get(reverse("round-outcome", args=[synset.pk]), follow=True)
    comparison = page.context["comparison"]
    assert (comparison.first.expert_count, comparison.second.expert_count) == (0, 32)
    assert comparison.table.differing_count - comparison.by_expert == now.changed
    assert comparison.by_expert == now.corrected
    assert f"{now.changed + now.corrected} of 120 labels changed" in page.text
    assert (
        ">Before</th>" in page.text and ">After</th>" in page.text and not re.search(r"\brun \d", page.text)
    )


def test_a_stale_definition_form_names_the_conflict(web, expert, synset):
    client, url = web(expert), reverse("definition", args=[synset.pk])
    client.post(url, {"was": "", "definition": "a colleague's"})
    page = client.post(url, {"was": "", "definition": "mine"})
    synset.refresh_from_db()
    assert synset.definition == "a colleague's" and "Not saved" in page.text and 'value="mine"' in page.text


@pytest.mark.parametrize("corrections", [0, 7])
def test_a_round_that_corrects_labels_has_not_stopped_changing_them(
    synset, say, finish, card, monkeypatch, corrections
):
    monkeypatch.setattr(priorities, "SETTLED", 1)  # However many other labels change.
    finish()
    rounds.add(synset)
    labels = finals(synset)
    for number, key in enumerate(keys.listed(synset).filter(mark=None)):
        says_yes = (labels[key.image.key]["label"] == "yes") != (number < corrections)
        say([key.image_id], "yes" if says_yes else "no")
    factories.drain()
    assert f"The last round corrected {corrections or 'none'} of its 16 labels" in card()
    assert ("has stopped changing labels" in card()) == (not corrections)
