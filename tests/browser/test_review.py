"""Reviewing in a real browser: overruling, the queue, disputes and the threshold."""

import re

import pytest
from django.urls import reverse
from playwright.sync_api import expect

from aggregation import aggregate
from crowdweb.core.jobs.models import Job, Status
from crowdweb.runs import scheduler
from crowdweb.runs.labels import final_run
from crowdweb.synsets.models import Image
from tests import factories
from tests.browser.checks import check_page
from tests.web.test_runs import finals, say


@pytest.fixture
def taught(synset, crowd, expert):
    """With its key images labelled, and `auto` run on them."""
    truth = factories.truth_of(crowd)
    say(synset, expert, {key.image.key: truth[key.image.key] for key in synset.key_images.all()})
    factories.run(synset, "auto")
    return synset


def key_of(tile):
    return Image.objects.get(pk=tile.get_attribute("data-image")).key


def said(synset, tile):
    row = finals(synset)[key_of(tile)]
    return row["label"] if row["source"] == "expert" else None


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def test_overruling_in_the_gallery_and_on_an_images_page(visit, synset, expert):
    run = factories.run(synset, "sens-spec", threshold=0.9999)
    page = visit(expert, run.get_absolute_url())
    page.get_by_role("link", name=re.compile("Majority says no, sens-spec says no")).click()
    expect(page).to_have_url(re.compile("from=0&to=0"))
    page.wait_for_load_state()
    page.evaluate("window.sameLoad = true")
    tiles = page.locator(".tile")

    tiles.nth(3).hover()
    tiles.nth(3).get_by_role("button", name="yes").click()
    expect(tiles.nth(3)).to_contain_text("Expert: yes")
    press(page, "ArrowLeft", "ArrowLeft", "n", "y", "u")
    expect(page.get_by_role("status")).to_have_text("Undid 1 label.")
    assert tiles.locator(".says:visible strong").all_inner_texts()[:4] == ["no", "no", "no", "yes"]
    assert [said(synset, tiles.nth(i)) for i in range(4)] == [None, "no", None, "yes"]
    assert page.evaluate("window.sameLoad")
    check_page(page, "review-gallery")

    key = key_of(tiles.nth(2))
    press(page, "Enter")
    expect(page.get_by_role("heading", name="Who voted what")).to_be_visible()
    page.wait_for_load_state()
    press(page, "m")
    page.keyboard.type("any young one")
    press(page, "Enter", "y")
    expect(page.get_by_text("An expert's label.")).to_be_visible()
    assert finals(synset)[key]["label"] == "yes"
    expect(page.get_by_role("group", name="Expert labels")).to_contain_text("any young one")
    check_page(page, "review-image")


def test_the_queue_by_keyboard_with_a_dispute(visit, taught, expert, admin):
    page = visit(expert, reverse("queue", args=[taught.pk]))
    tiles, status = page.locator(".tile"), page.get_by_role("status")
    before = [finals(taught)[key_of(tiles.nth(i))]["label"] for i in range(24)]
    say(taught, admin, {key_of(tiles.nth(1)): "no"})

    press(page, "k", "y")
    expect(status).to_contain_text("Experts now disagree on 1 image")
    expect(tiles.nth(1)).to_contain_text("admin says no, expert says yes")
    press(page, "Space", "ArrowRight", "Space", "m")
    page.keyboard.type("too dark")
    press(page, "Enter", "a")
    expect(status).to_have_text("Saved 2 labels.")
    assert taught.expert_labels.filter(note="too dark", mark="ambiguous").count() == 2
    check_page(page, "review-queue")
    press(page, "s", "k")
    expect(status).to_have_text("Saved 20 labels.")
    assert [said(taught, tiles.nth(i)) for i in range(24)] == [before[0], None, None, None, *before[4:]]

    disputed = key_of(tiles.nth(1))
    page.get_by_role("link", name="Disputes 1").click()
    expect(tiles).to_have_count(1)
    check_page(page, "review-disputes")
    press(page, "y")
    expect(tiles.first).to_contain_text("Expert: yes")
    assert not finals(taught)[disputed]["disputed"]

    page.get_by_role("link", name="History").click()
    page.get_by_role("button", name="Undo", exact=True).first.click()
    expect(page.get_by_text("Undid 1 label.")).to_be_visible()
    assert finals(taught)[disputed]["disputed"]
    check_page(page, "review-history")


def test_a_label_that_was_not_saved_says_so(visit, synset, expert):
    page = visit(expert, reverse("queue", args=[synset.pk]))
    page.route("**/judge/", lambda route: route.abort(), times=1)
    first = page.locator(".tile").first
    press(page, "y")
    expect(first).to_contain_text("Not saved")
    assert said(synset, first) is None
    press(page, "ArrowLeft", "y")
    expect(first).to_contain_text("Expert: yes")


def test_many_choices_are_typed_or_picked(visit, project, expert):
    rows = [(f"i{i}", f"w{w}", str((i + (w == 0) * (i % 3)) % 12)) for i in range(36) for w in range(3)]
    synset = factories.import_rows(project, rows)
    page = visit(expert, reverse("queue", args=[synset.pk]))
    tiles = page.locator(".tile")
    press(page, "1", "1", "1", "7")
    tiles.nth(5).hover()
    tiles.nth(5).get_by_role("button", name="Change").click()
    press(page, "4", "Enter")
    expect(tiles.nth(5)).to_contain_text("Expert: 4")
    press(page, "ArrowRight", "c", "1")
    check_page(page, "review-typed")
    press(page, "0", "Enter")
    expect(tiles.nth(6)).to_contain_text("Expert: 10")
    assert [said(synset, tiles.nth(i)) for i in range(4)] == ["11", "1", "7", None]
    page.goto(reverse("disagreements", args=[synset.pk]) + "?from=1&to=1")
    check_page(page, "review-many-choices")
    page.get_by_role("combobox", name="Only the pairs").fill("11")
    press(page, "Enter")
    expect(page.get_by_role("link", name="Both say")).to_be_visible()
    page.go_back()
    expect(page.get_by_role("combobox", name="Only the pairs")).to_have_attribute(
        "placeholder", "All choices"
    )

    tiles.first.get_by_role("link").click()
    page.wait_for_load_state()
    press(page, "c", "9")
    check_page(page, "review-image-typed")
    press(page, "Enter")
    expect(page.locator("h1")).to_have_text("Final label: 9")


def test_on_a_phone_the_findings_and_a_forms_error_are_in_view(visit, taught, expert):
    page = visit(expert, reverse("disagreements", args=[taught.pk]), 390, 800)
    findings = page.get_by_role("heading", name="What auto found").bounding_box()["y"]
    assert findings < min(1000, page.locator(".tile").first.bounding_box()["y"])
    page.goto(reverse("runs", args=[taught.pk]))
    page.get_by_text("Other methods and parameters").click()
    form = page.locator("form.method", has=page.get_by_role("heading", name="tag", exact=True))
    form.get_by_text("Parameters").click()
    form.get_by_label("window").fill("wide")
    form.get_by_role("button").click()
    expect(page.get_by_text("window must be a whole number")).to_be_in_viewport()


def test_selectors_show_the_page_after_back(visit, taught, expert):
    other = factories.run(taught, "majority")
    page = visit(expert, reverse("workers", args=[taught.pk]))
    page.get_by_label("Run").select_option(label="majority")
    expect(page).to_have_url(re.compile(f"run={other.pk}"))
    page.go_back()
    expect(page.locator("select[name=run] option:checked")).to_have_text("auto")


def test_moving_and_saving_the_threshold(visit, synset, crowd, expert):
    run = factories.run(synset, "majority")
    page = visit(expert, run.get_absolute_url())
    page.get_by_role("link", name="Move the threshold").click()
    expect(page.get_by_text("No change", exact=True)).to_be_visible()
    page.wait_for_load_state()
    page.get_by_role("slider").fill("0.79")
    page.get_by_role("slider").press("ArrowRight")
    wanted = aggregate(crowd.votes, "majority", threshold=0.8)
    expect(page.locator("#counts")).to_contain_text("0.80")
    expect(page.locator("#counts")).to_contain_text(f"{run.label_counts[1] - wanted.label.sum()} fewer")
    expect(page.locator("#borderline").get_by_text("Changes").first).to_be_visible()
    assert final_run(synset).method == "auto"
    check_page(page, "review-threshold")

    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("Gives the final labels")).to_be_visible()
    assert {key: row["label"] for key, row in finals(synset).items()} == wanted.labels


def test_a_method_that_ends_late_joins_the_page_without_a_load(visit, taught, expert):
    late = scheduler.start(taught, "tag", user=expert)
    job = Job.objects.filter(pk=late.job_id)
    job.update(status=Status.RUNNING)  # Held, so that nothing runs it yet.
    page = visit(expert, reverse("disagreements", args=[taught.pk]))
    page.evaluate("window.sameLoad = true")
    link = page.get_by_role("navigation", name="Method").get_by_role("link", name="tag")
    expect(link).to_have_text("tag running…")
    check_page(page, "review-method-running")
    link.focus()

    job.update(status=Status.QUEUED)
    expect(link).to_contain_text("changes")
    late.refresh_from_db()
    expect(link).to_have_text(f"tag {late.overturned_count} changes")
    expect(link).to_be_focused()
    assert page.evaluate("window.sameLoad")
    expect(page.locator("[hx-get]")).to_have_count(0)


def test_starting_comparing_and_choosing_runs(visit, taught, expert):
    page = visit(expert, reverse("disagreements", args=[taught.pk]))
    expect(page.get_by_role("heading", name="What auto found")).to_be_visible()
    check_page(page, "review-disagreements")

    page.get_by_role("link", name="Runs", exact=True).click()
    page.get_by_text("Other methods and parameters").click()
    page.get_by_role("button", name="Run majority").click()
    expect(page.get_by_role("heading", name=re.compile("majority changes none"))).to_be_visible()
    page.get_by_role("link", name="Compare with another run").click()
    expect(page.locator("h1")).to_contain_text(f"differ on {final_run(taught).disagreement_count} of")
    check_page(page, "review-compare")

    page.get_by_role("link", name="Runs", exact=True).click()
    page.get_by_role("row", name=re.compile("^majority")).get_by_role("button", name="Make final").click()
    expect(page.get_by_text("now gives the final labels")).to_be_visible()
    assert final_run(taught).method == "majority"
    page.get_by_text("Other methods and parameters").click()
    check_page(page, "review-runs")


def test_the_history_is_searched_and_what_changed_is_shown(visit, taught, expert):
    page = visit(expert, reverse("history", args=[taught.pk]))
    name = taught.key_images.first().image.key
    check_page(page, "review-history-all")
    page.get_by_role("searchbox").fill(name)
    press(page, "Enter")
    expect(page).to_have_url(re.compile(f"search={name}"))
    expect(page.locator("tbody tr")).to_have_count(1)
    page.goto(reverse("round-outcome", args=[taught.pk]))
    expect(page.get_by_label("Before", exact=True)).to_contain_text("with 32 more expert labels")
    check_page(page, "review-what-changed")
