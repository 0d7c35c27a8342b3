"""Features and the map in a real browser."""

import re

import numpy as np
import pytest
from django.urls import reverse
from playwright.sync_api import expect

from crowdweb.synsets.models import Image
from tests import factories
from tests.browser.checks import check_page
from tests.pixels import storing
from tests.web.test_runs import finals, say


@pytest.fixture
def pets(project, transactional_db):
    return storing.pets(project)


def shown(page):
    return {tile.get_attribute("data-image") for tile in page.locator(".tile").all()}


def test_a_region_is_selected_by_mouse_keyboard_or_list_and_reviewed(pets, expert, visit):
    page = visit(expert, reverse("map", args=[pets.pk]))
    expect(page.locator("canvas")).to_have_attribute("data-drawn", "60")
    check_page(page, "map")

    page.get_by_text("The regions as a list").click()
    page.locator("tbody a").first.click()
    expect(page.locator("#images-title")).to_contain_text("in the region")
    listed, box = (
        shown(page),
        [int(n) / 1000 for n in page.locator("#map").get_attribute("data-region").split(",")],
    )
    page.get_by_role("link", name="Clear").click()

    expect(page.locator("canvas")).to_have_attribute("data-drawn", "60")
    frame = page.locator("#map").bounding_box()
    # The layout varies by CPU, so drag the exact box, short only of the map's border, where no dot lies.
    shares = np.clip(box, 0.01, 0.99).tolist()
    left, top, right, bottom = (frame["xy"[i % 2]] + frame["width"] * share for i, share in enumerate(shares))
    page.mouse.click((left + right) / 2, (top + bottom) / 2)
    expect(page.locator("#images-title")).to_contain_text("in the region")
    page.go_back()
    expect(page.locator("canvas")).to_have_attribute("data-drawn", "60")
    page.mouse.move(right, bottom)
    page.mouse.down()
    page.mouse.move(left, top)
    expect(page.locator("#map [role=status]")).to_have_text(re.compile(f"^{len(listed)} image"))
    page.mouse.up()
    expect(page.locator("#images-title")).to_contain_text(re.compile(f"^{len(listed)} images? in the region"))
    assert shown(page) == listed

    page.goto(reverse("map", args=[pets.pk]) + "?colour=doubt")
    expect(page.locator("canvas")).to_have_attribute("data-drawn", "60")
    for key in ["g", *["ArrowLeft"] * 3, *["ArrowUp"] * 3, *["ArrowRight"] * round(8 * box[0]), "Enter"]:
        page.keyboard.press(key)
    expect(page.locator("#images-title")).to_contain_text("in the region")
    assert shown(page) == listed and "colour=doubt" in page.url
    check_page(page, "map-region")

    page.keyboard.press("ArrowRight")
    tile = page.locator(".tile").first
    page.keyboard.press("k")
    expect(tile).to_have_attribute("data-mark", "labelled")
    assert finals(pets)[Image.objects.get(pk=tile.get_attribute("data-image")).key]["source"] == "expert"
    page.get_by_role("link", name="Zoom in").click()
    expect(page.locator("canvas")).to_have_attribute("data-drawn", str(len(listed)))


def test_a_whole_region_is_labelled_after_a_question_and_undone(pets, expert, visit):
    page = visit(expert, reverse("map", args=[pets.pk]) + "?region=0,0,1000,1000")
    asked = []
    page.on("dialog", lambda dialog: (asked.append(dialog.message), dialog.accept()))
    page.get_by_label("Label for the whole region").select_option(label="dog")
    page.get_by_role("button", name="Label all 60").click()
    expect(page.get_by_text("You labelled 60 images")).to_be_visible()
    assert "all 60 images" in asked[0] and {row["label"] for row in finals(pets).values()} == {"dog"}
    check_page(page, "map-labelled")
    page.get_by_role("button", name="Undo all 60").click()
    expect(page.get_by_text("Undid 60 labels")).to_be_visible()
    assert "expert" not in {row["source"] for row in finals(pets).values()}


def test_near_duplicates_are_settled_from_the_keyboard(pets, expert, visit):
    say(pets, expert, {"02": "dog"})
    page = visit(expert, reverse("duplicates", args=[pets.pk]))
    check_page(page, "duplicates")
    page.keyboard.press("k")
    page.keyboard.press("k")
    expect(page.locator("[data-mark=labelled]")).to_have_count(2)
    page.reload()
    expect(page.get_by_role("heading", name="Nothing left to check")).to_be_visible()
    page.get_by_role("link", name="Unlike others").click()
    expect(page.locator(".tile")).to_have_count(1)
    page.locator(".tile a").click()
    expect(page.get_by_role("heading", name="The images most like it")).to_be_visible()


def test_the_page_asks_which_synset_features_are_for(project, admin, visit, tmp_path):
    for name in ("cat", "dog"):
        synset = factories.import_rows(project, [(n, "w", "yes" if n % 2 else "no") for n in range(9)], name)
    (tmp_path / "mine.npz").write_bytes(storing.npz(dict(enumerate(np.eye(9)))).read())
    page = visit(admin, reverse("map", args=[synset.pk]))
    page.get_by_role("link", name="Add features").click()
    page.get_by_text("Upload your own features").click()
    page.get_by_label("Features are for").select_option(label="The synset whose keys they fit")
    page.get_by_label("Features file").set_input_files(tmp_path / "mine.npz")
    page.get_by_role("button", name="Upload features").dblclick()
    page.get_by_label("Only dog").check()
    check_page(page, "features")
    page.get_by_role("button", name="Store the features").click()
    expect(page.get_by_role("row", name="mine.npz")).to_contain_text("dog")
    page.goto(reverse("map", args=[synset.pk]))
    expect(page.locator("canvas")).to_have_attribute("data-drawn", "9")
    assert project.vector_sets.count() == 1
