import pytest
from playwright.sync_api import expect

from tests import factories
from tests.browser.checks import check_page


@pytest.fixture
def page(visit, expert, synset):
    return visit(expert, f"/synsets/{synset.pk}/label/")


def saved(page, synset):
    expect(page.locator("#saving")).to_have_text("Saved")
    verdicts = {verdict.image_id: str(verdict) for verdict in synset.verdicts.all()}
    return [verdicts[key.image_id] for key in synset.key_images.order_by("pk") if key.image_id in verdicts]


def test_32_keystrokes_finish_without_a_page_load(page, synset):
    loads = []
    page.on("framenavigated", loads.append)
    page.keyboard.type("yn" * 16)
    expect(page.get_by_role("link", name="See what changed")).to_be_focused()
    assert saved(page, synset) == ["yes", "no"] * 16
    assert not loads
    assert synset.runs.filter(method="supervised").exists()


def test_undo_ambiguous_and_reload(page, synset):
    page.keyboard.type("yya")
    expect(page.locator("#count")).to_have_text("3 of 33")
    page.keyboard.type("uun")
    expect(page.locator("#count")).to_have_text("2 of 32")
    assert saved(page, synset) == ["yes", "no"]
    page.reload()
    expect(page.locator('#grid [aria-current="true"]')).to_have_attribute(
        "aria-label", "Image 3: not labelled"
    )
    check_page(page, "label")
    page.keyboard.type("vx")
    expect(page.locator("#large")).to_be_visible()
    assert saved(page, synset) == ["yes", "no", "can't be seen"]
    check_page(page, "label-large")


def test_a_failed_save_is_shown_and_retried_even_after_a_reload(page, synset):
    page.route(
        "**/label/", lambda route: route.abort() if route.request.method == "POST" else route.fallback()
    )
    page.on("dialog", lambda dialog: dialog.accept())
    page.keyboard.type("yny")
    expect(page.get_by_role("alert")).to_contain_text("Not saved yet")
    page.reload()
    expect(page.locator("#saving")).to_have_text("3 to save")
    assert not synset.verdicts.exists()
    page.unroute("**/label/")
    assert saved(page, synset) == ["yes", "no", "yes"]
    expect(page.get_by_role("alert")).to_be_hidden()


def test_typing_a_definition_labels_nothing(page, synset):
    page.keyboard.press("e")
    page.keyboard.type("any <b>cat</b>\n")
    expect(page.locator(".definition p")).to_contain_text("any <b>cat</b>")
    page.keyboard.press("n")
    assert saved(page, synset) == ["no"]


def test_many_choices_take_two_digits_and_dead_links_show_words(visit, expert, project):
    rows = [
        (f"https://pictures.invalid/{i}.jpg", f"w{w}", f"kind {w + 1}") for i in range(3) for w in range(12)
    ]
    synset = factories.import_rows(project, rows)
    page = visit(expert, f"/synsets/{synset.pk}/label/")
    expect(page.get_by_text("Picture unavailable").first).to_be_visible()
    page.keyboard.type("0112")
    assert saved(page, synset) == ["kind 1", "kind 12"]
    check_page(page, "label-many")
