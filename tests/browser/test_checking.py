"""From a ZIP of class folders to the same ZIP corrected, in a real browser."""

from django.urls import reverse
from playwright.sync_api import expect

from tests.browser.checks import check_page
from tests.labelled import SAMPLES, unzipped
from tests.web.importing import zipped
from tests.web.test_checking import PLANTED, imported


def test_a_data_set_is_checked_and_given_back(visit, admin, project):
    page = visit(admin, reverse("upload", args=[project.pk]))
    files = {"pets.zip": zipped(PLANTED.files), "features.npz": PLANTED.features}
    page.get_by_label("Files").set_input_files(
        [{"name": name, "mimeType": "application/zip", "buffer": data} for name, data in files.items()]
    )
    page.get_by_role("button", name="Upload").click()
    expect(page.get_by_text("Labelled images")).to_be_visible()
    check_page(page, "checking-preview")
    page.get_by_role("button", name="Import").click()
    page.get_by_role("link", name="See what is likely wrong").click()
    expect(page.get_by_role("heading", name="About 9 labels are likely wrong")).to_be_visible()
    check_page(page, "checking-summary")

    page.get_by_role("link", name="Review the most doubtful").click()
    tiles = page.locator(".tile")
    expect(tiles.first).to_contain_text("Looks like")
    page.wait_for_load_state()
    for key in "tttttttttk":
        page.keyboard.press(key)
    expect(tiles.nth(9)).to_contain_text("Expert:")
    check_page(page, "checking-queue")
    page.get_by_role("link", name="See the summary").click()
    expect(page.get_by_text("10 labels are reviewed, and 9 changed")).to_be_visible()
    expect(page.get_by_text("Few errors remain")).to_be_visible()

    page.get_by_role("link", name="Get the data set back").click()
    page.get_by_role("button", name="Freeze today's labels").click()
    expect(page.get_by_role("button", name="Get it back")).to_be_visible()
    check_page(page, "checking-back")
    page.get_by_role("button", name="Get it back").click()
    expect(page.get_by_role("heading", name="9 of 90 labels changed")).to_be_visible()
    check_page(page, "checking-download")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download the ZIP").click()
    written = unzipped(download.value.path().read_bytes())
    del written["changes.csv"]
    assert written == {
        key.replace(key.split("/")[1], PLANTED.truth[key]): data for key, data in PLANTED.files.items()
    }


def test_a_box_is_outlined_in_its_picture(visit, viewer, project):
    synset = imported(project, SAMPLES["COCO from CVAT"].files)
    page = visit(viewer, reverse("image", args=[synset.pk, synset.image_set.images.get().pk]))
    expect(page.get_by_role("img", name="The box in its picture")).to_be_visible()
    check_page(page, "checking-box")
