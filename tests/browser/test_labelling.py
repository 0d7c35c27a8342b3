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
    expect(page.get_by_role("button", name="Label 16 more")).to_be_visible()
    expect(page.get_by_role("link", name="See what changed")).to_be_focused()
    check_page(page, "label-finished")
    page.keyboard.press("ArrowLeft")
    page.keyboard.press("y")
    expect(page.get_by_text("No run has seen them")).to_be_visible()
    assert not loads
    page.get_by_role("button", name="Run with your labels").dblclick()
    expect(page.locator("h1")).to_contain_text("labels changed")
    assert synset.runs.filter(method="auto").count() == 3
    check_page(page, "round-outcome")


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
    cut_off(page)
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


def cut_off(page):
    page.route(
        "**/label/", lambda route: route.abort() if route.request.method == "POST" else route.fallback()
    )


def test_answers_outlive_their_tab_and_give_way_to_a_newer_label(page, synset, api, expert):
    cut_off(page)
    page.keyboard.type("yyy")
    expect(page.get_by_role("alert")).to_contain_text("kept in this browser")
    page.goto("about:blank")  # A tab that closes loses its routes first, and could get a last try through.
    page.close()
    first = synset.key_images.earliest("pk").image
    api(expert).post(f"/api/v1/synsets/{synset.pk}/expert-labels/", [{"image": first.key, "label": "no"}])

    other = page.context.new_page()
    other.goto("/")
    expect(other.get_by_role("status")).to_contain_text(
        "3 answers from the labelling screen had been waiting"
    )
    expect(other.get_by_role("status")).to_contain_text("has a newer label")
    other.goto(f"/synsets/{synset.pk}/label/")
    assert saved(other, synset) == ["no", "yes", "yes"]


def test_a_screen_that_is_gone_stops_for_good(page, synset):
    page.route("**/label/", lambda route: route.fulfill(status=404))
    page.keyboard.type("yy")
    expect(page.get_by_role("alert")).to_contain_text("This was deleted")
    expect(page.get_by_role("link", name="Leave this screen")).to_be_visible()
    assert page.evaluate("localStorage.length") == 0


def test_undo_works_after_a_reload_and_in_a_new_tab(page, synset):
    page.keyboard.type("yy")
    page.keyboard.press("ArrowLeft")
    page.keyboard.type("n")
    assert saved(page, synset) == ["yes", "no"]
    page.reload()
    page.keyboard.press("u")
    assert saved(page, synset) == ["yes", "yes"]
    other = page.context.new_page()
    other.goto(page.url)
    other.get_by_role("button", name="Undo").click()
    assert saved(other, synset) == ["yes"]


@pytest.mark.parametrize(("width", "height"), [(1280, 600), (390, 700)])
def test_the_buttons_hold_still_and_the_definition_is_whole(visit, expert, synset, width, height):
    synset.definition = "A small domesticated feline, but neither a lion nor a lynx nor a drawing. " * 6
    synset.save()
    page = visit(expert, f"/synsets/{synset.pk}/label/", width, height)
    assert page.locator(".definition p").evaluate("p => p.scrollHeight <= p.clientHeight")
    places = "[...document.querySelectorAll('.controls button')].map(b => b.getBoundingClientRect().toJSON())"
    at_first = page.evaluate(places)
    page.locator("#options button").first.dblclick()
    assert saved(page, synset) == ["yes"]
    cut_off(page)
    for key in "y" * 26 + "vyv":
        page.keyboard.press(key)
        assert page.evaluate(places) == at_first
    assert page.locator("#stage").evaluate("stage => stage.scrollTop") > 0


def test_a_choice_among_many_is_typed(visit, expert, project):
    names = [f"kind {i}" for i in range(58)] + ["Épagneul breton", "golden_retriever"]
    synset = factories.import_rows(project, [(f"i{i % 4}", f"w{i}", name) for i, name in enumerate(names)])
    synset.choices.filter(name="kind 7").update(definition="A <b>spotted</b> coach dog")
    page = visit(expert, f"/synsets/{synset.pk}/label/")
    page.keyboard.type("\nepag\nretr\ncoach")
    expect(page.get_by_role("option")).to_have_text(["kind 7A <b>spotted</b> coach dog"])
    page.keyboard.type("\nkind 19")
    check_page(page, "label-typed")
    page.keyboard.type("\n")
    assert saved(page, synset) == ["Épagneul breton", "golden_retriever", "kind 7", "kind 19"]


def test_few_choices_show_their_definitions(visit, expert, synset):
    synset.choices.filter(name="yes").update(definition="A house cat is the main subject of the picture.")
    page = visit(expert, f"/synsets/{synset.pk}/label/")
    expect(page.get_by_role("button", name="A house cat")).to_be_visible()
    check_page(page, "label-defined")
