"""One person and a ZIP of photos, in a real browser."""

import zipfile

from django.urls import reverse
from playwright.sync_api import expect

from crowdweb.synsets.models import Image
from crowdweb.votes.models import Vote
from tests.browser.checks import check_page
from tests.pixels import tiny

NAMES = list(tiny.COLOURS)
TRUTH = {f"{n:02}.png": NAMES[n % 3] for n in range(90)}


def answer(page):
    """Press the key of the picture that is shown, and wait for the next."""
    frame = page.locator("#large")
    shown = frame.get_attribute("data-image")
    page.keyboard.press(str(1 + NAMES.index(TRUTH[Image.objects.get(pk=shown).key])))
    expect(page.locator(f"#large[data-image='{shown}']")).to_be_hidden()
    return shown


def test_from_a_zip_and_three_names_to_a_training_set(visit, project, admin, settings, tmp_path):
    settings.FEATURES_MODEL = str(tiny.save_text_model(tmp_path / "model"))
    pictures = {key: tiny.picture(n, tiny.COLOURS[name]) for n, (key, name) in enumerate(TRUTH.items())}
    (tmp_path / "colours.zip").write_bytes(tiny.zipped(pictures))
    page = visit(admin, reverse("new-synset", args=[project.pk]))
    page.locator("#files").set_input_files(tmp_path / "colours.zip")
    page.get_by_label("Which of several choices?").check()
    page.get_by_label("Choices", exact=True).fill("red, green, C")
    page.get_by_role("button", name="Create the synset").click()
    expect(page.get_by_text("The model sorted 90 pictures")).to_be_visible()

    page.get_by_role("button", name="Reword C").click()
    page.keyboard.press("Control+A")
    page.keyboard.type("blue\n")
    expect(page.locator(".card", has=page.get_by_role("heading", name="blue"))).to_contain_text("30 images")
    expect(page.locator(".under-way")).to_have_text("")
    expect(page.get_by_role("heading", name="These are first guesses")).to_be_visible()
    check_page(page, "solo-board")

    page.keyboard.press("l")
    expect(page.locator("#count")).to_have_text("0 of 16")
    check_page(page, "solo-screen")
    for _ in range(15):
        answer(page)
    expect(page.locator("#saving")).to_have_text("Saved")
    last = answer(page)
    expect(page.locator("#round")).to_have_text("Round 2")
    page.keyboard.press("u")
    expect(page.locator("#large")).to_have_attribute("data-image", last)
    for _ in range(17):
        answer(page)
    expect(page.locator("#saving")).to_have_text("Saved")
    page.get_by_role("link", name="Overview", exact=True).click()
    expect(page.get_by_text("of the model's 58 labels")).to_contain_text("You can stop here.")
    check_page(page, "solo-board-later")

    page.get_by_role("link", name="Check green").click()
    page.locator(".tile").first.click()
    expect(page.locator("#send")).to_contain_text("relabel 1")
    check_page(page, "solo-grid")
    page.keyboard.press("Enter")
    expect(page.locator("#count")).to_have_text("0 of 1")
    answer(page)
    page.get_by_role("link", name="Next grid").click()
    expect(page.get_by_role("heading", name="Nothing to confirm")).to_be_visible()

    page.get_by_role("link", name="Images", exact=True).click()
    page.get_by_label("Search the pictures by a phrase").fill("blue")
    page.keyboard.press("Enter")
    expect(page.get_by_text("most like “blue”")).to_be_visible()
    expect(page.locator(".tile .given").first).to_contain_text("blue")
    check_page(page, "solo-search")

    page.get_by_role("link", name="Overview", exact=True).click()
    page.get_by_role("link", name="Make a training set").click()
    page.get_by_role("button", name="Freeze today's labels").click()
    page.get_by_role("button", name="Make the training set").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download the ZIP").click()
    with zipfile.ZipFile(download.value.path()) as archive:
        key_of = {content: key for key, content in pictures.items()}
        found = [
            (*name.split("/")[-3:-1], key_of[archive.read(name)])
            for name in archive.namelist()
            if name.endswith(".png")
        ]
    by_expert = set(project.synsets.get().verdicts.values_list("image__key", flat=True))
    tested = {key for split, _, key in found if split == "test"}
    assert all(TRUTH[key] == name for _, name, key in found) and not Vote.objects.exists()
    assert {TRUTH[key] for key in tested} == set(NAMES) and tested < by_expert < {key for *_, key in found}
