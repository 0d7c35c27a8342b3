"""Finding one's way with no manual: the tabs, the words, and the API's reference."""

from django.urls import reverse
from playwright.sync_api import expect

from tests.browser.checks import check_page


def test_a_word_explains_itself_to_a_finger_and_to_the_keyboard(visit, viewer, project, synset):
    page = visit(viewer, project.get_absolute_url(), width=390)
    note, mark = page.locator("#term"), page.get_by_role("button", name="What at stake means")
    mark.click()
    expect(note).to_contain_text("auto and majority vote differ")
    box = note.bounding_box()
    assert box["x"] >= 0 and box["x"] + box["width"] <= 390
    mark.click()
    expect(note).to_be_hidden()
    page.get_by_role("button", name="Synsets", exact=True).press("Enter")
    expect(note).to_contain_text("One question")
    page.keyboard.press("Escape")
    expect(note).to_be_hidden()

    page.goto(reverse("disagreements", args=[synset.pk]))
    page.get_by_role("button", name="auto", exact=True).click()
    expect(note).to_contain_text("The best choice for most synsets")
    page.get_by_role("heading", level=1).click()
    expect(note).to_be_hidden()


def test_the_tabs_fit_a_phone_and_lead_to_a_training_set(visit, admin, synset):
    page = visit(admin, synset.get_absolute_url(), width=390)
    tabs = page.get_by_role("navigation", name="Synset")
    pages = page.get_by_role("navigation", name="Pages of this tab")
    assert tabs.evaluate("row => row.scrollWidth <= row.clientWidth")
    tabs.get_by_role("link", name="Votes").click()
    pages.get_by_role("link", name="Agreement").click()
    check_page(page, "agreement")
    tabs.get_by_role("link", name="Export").click()
    pages.get_by_role("link", name="Training set").click()
    check_page(page, "training-set-freeze")
    page.get_by_role("button", name="Freeze today's labels").dblclick()
    expect(page.get_by_text("Step 2 of 2")).to_be_visible()
    check_page(page, "training-set-split")
    page.get_by_role("button", name="Make the training set").click()
    expect(page.get_by_role("link", name="Download the ZIP")).to_be_visible()
    assert synset.project.releases.count() == 1


def test_the_reference_is_searched_by_what_a_route_does(visit, viewer):
    page = visit(viewer, reverse("api:docs"))
    page.get_by_label("Search the routes").press_sequentially("revoke TOKENS")
    expect(page.locator(".opblock")).to_have_count(1)
    page.get_by_text("Revoke one of your tokens").click()
    expect(page.get_by_role("button", name="Try it out")).to_be_visible()
    page.get_by_label("Search the routes").clear()
    expect(page.get_by_text("Change your password")).to_be_visible()
    expect(page.get_by_role("link", name="Password and tokens")).to_have_attribute("href", "/account/")
