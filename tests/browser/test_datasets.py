import zipfile

from playwright.sync_api import expect

from tests.browser.checks import check_page
from tests.releasing import freeze
from tests.web.test_datasets import animals  # noqa: F401


def test_from_a_release_to_a_training_set(visit, animals, expert):  # noqa: F811
    page = visit(expert, freeze(animals).get_absolute_url())
    page.get_by_role("link", name="Make a training set").click()
    check_page(page, "datasets")
    page.get_by_label("Classes", exact=True).select_option(label="The choices of cat")
    expect(page.get_by_label("several synsets accept")).to_be_hidden()
    page.get_by_label("Classes", exact=True).select_option("")
    page.get_by_label("Validation").fill("10")
    page.get_by_role("button", name="Make the training set").dblclick()
    expect(page.get_by_role("row", name="dog 7 1 2")).to_be_visible()
    check_page(page, "dataset")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download the ZIP").click()
    assert sum(name.endswith(".png") for name in zipfile.ZipFile(download.value.path()).namelist()) == 30
    page.locator("#conflicts").get_by_role("link", name="dog").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Final label: yes")
    assert animals.releases.get().datasets.count() == 1
