"""From a file to an overruled label, with the keyboard alone."""

import io
import json
import re
import zipfile

from PIL import Image
from playwright.sync_api import expect

from crowdweb.runs.labels import FinalLabels
from crowdweb.synsets.models import Synset
from tests import factories
from tests.browser.checks import check_page


def tab_to(page, control):
    expect(control).to_be_visible()
    page.wait_for_load_state()
    for _ in range(80):
        if control.evaluate("element => element === document.activeElement"):
            return
        page.keyboard.press("Tab")
    raise AssertionError(f"Tab never reaches {control}")


def press(page, role, name):
    tab_to(page, page.get_by_role(role, name=re.compile(name)).first)
    page.keyboard.press("Enter")


def write_upload(path, crowd):
    picture = io.BytesIO()
    Image.new("RGB", (40, 30), "teal").save(picture, "PNG")
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("cat.csv", factories.crowd_csv(crowd))
        for key in crowd.votes.images:
            archive.writestr(f"pictures/{key}.png", picture.getvalue())
    return path


def test_upload_label_aggregate_and_overrule(visit, admin, project, tmp_path):
    crowd = factories.confused_crowd(images=150, workers=20)
    page = visit(admin)
    check_page(page, "home")
    press(page, "link", "Animals")
    expect(page.get_by_role("heading", name="I have votes")).to_be_visible()
    check_page(page, "project-empty")
    press(page, "link", "Upload votes")
    page.get_by_label("Files").set_input_files(write_upload(tmp_path / "cat.zip", crowd))
    press(page, "button", "^Upload")
    expect(page.get_by_role("heading", name="The first votes")).to_be_visible()
    press(page, "button", "^Import")
    press(page, "link", "^Label")

    expect(page.locator("#count")).to_have_text("0 of 32")
    truth = factories.truth_of(crowd)
    items = json.loads(page.locator("script#screen").text_content())["items"]
    page.keyboard.type("".join(truth[item["text"]][0] for item in items))
    expect(page.get_by_role("link", name="See what changed")).to_be_focused()
    page.keyboard.press("Enter")
    for method in ("auto", "sens-spec", "supervised", "tag"):
        expect(page.get_by_role("link", name=re.compile(rf"^{method} \d+"))).to_be_visible()
    expect(page.get_by_role("progressbar")).to_have_count(0)  # Or the page is about to load again.
    press(page, "link", r"^supervised \d+")
    expect(page.get_by_role("heading", level=1)).to_contain_text("supervised changes")
    press(page, "link", "Majority says no, supervised says no")
    expect(page).to_have_url(re.compile("from=0&to=0"))
    page.wait_for_load_state()
    page.keyboard.press("ArrowRight")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Who voted what")).to_be_visible()
    page.wait_for_load_state()
    image = int(re.search(r"/images/(\d+)/", page.url)[1])
    page.keyboard.press("y")
    expect(page.get_by_text("An expert's label.")).to_be_visible()

    synset = Synset.objects.visible().get()
    (final,) = FinalLabels(synset).take(synset.snapshot.image_rows([image])).records()
    assert (final["label"], final["source"], final["majority"]) == ("yes", "expert", "no")
    for name, path in (
        ("synset", synset.get_absolute_url()),
        ("project", project.get_absolute_url()),
        ("404", "/x/"),
    ):
        page.goto(path)
        check_page(page, name)
