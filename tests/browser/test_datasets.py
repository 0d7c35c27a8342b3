import zipfile

from django.urls import reverse
from playwright.sync_api import expect

from tests.browser.checks import check_page
from tests.releasing import freeze, overrule
from tests.web.test_datasets import animals  # noqa: F401
from tests.web.test_datasets_rules import photographed


def test_from_a_release_to_a_training_set(visit, animals, expert):  # noqa: F811
    page = visit(expert, freeze(animals).get_absolute_url())
    page.get_by_role("link", name="Make a training set").click()
    check_page(page, "datasets")
    page.get_by_label("Classes", exact=True).select_option(label="The choices of cat")
    expect(page.get_by_label("dog", exact=True)).to_be_hidden()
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


def test_a_rare_class_stops_the_build_with_a_way_on_and_the_release_is_deleted(visit, project, admin):
    synset = photographed(
        project, {f"{i}": "apple" if i < 10 else "quince" if i > 10 else "medlar" for i in range(21)}
    )
    overrule(synset, admin, {"0": "apple"})
    page = visit(admin, reverse("releases", args=[project.pk]))
    check_page(page, "releases-stale")
    page.get_by_role("button", name="Freeze 21 labels").click()
    page.get_by_role("link", name="Make a training set").click()
    page.get_by_label("Test").fill("30")
    page.get_by_role("button", name="Make the training set").click()
    expect(page.get_by_text("'medlar' (train 1, test 0)")).to_be_visible()
    check_page(page, "dataset-refused")
    page.get_by_role("link", name="Try other settings").click()
    page.get_by_label("too small").select_option("omit")
    page.get_by_role("button", name="Make the training set").click()
    expect(page.get_by_role("row", name="quince 7 3")).to_be_visible()
    expect(page.locator("#left-out")).to_contain_text("1 · Its class is too small")
    check_page(page, "dataset-without-rare")
    page.get_by_role("link", name="v1").first.click()
    page.on("dialog", lambda dialog: dialog.accept())
    check_page(page, "release-of-admin")
    page.get_by_role("button", name="Delete this release").click()
    expect(page.get_by_role("heading", name="The first release")).to_be_visible()
