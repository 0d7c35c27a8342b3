import hashlib

from django.urls import reverse
from playwright.sync_api import expect

from tests import factories
from tests.browser.checks import check_page
from tests.factories import images_of
from tests.releasing import agreed, freeze, give_picture, overrule, rows_of


def downloaded(page, name):
    with page.expect_download() as download:
        page.get_by_text(name).click()
    return download.value.path().read_bytes()


def test_an_expert_releases_verifies_and_compares(visit, project, synset, expert):
    project.description = "Cats and their look-alikes. The votes are simulated."
    project.save()
    keys = list(images_of(project).order_by("key").values_list("key", flat=True)[:4])
    for key, colour in zip(keys, ("teal", "tomato", "gold", "plum"), strict=True):
        give_picture(project, key, colour)
    page = visit(expert, reverse("releases", args=[project.pk]))
    check_page(page, "releases-first")
    page.get_by_label("Notes").fill("For the first training run.")
    page.get_by_label("Name").press("Enter")

    expect(page.get_by_role("heading", name="Release v1")).to_be_visible()
    content = downloaded(page, "Download CSV")
    expect(page.locator("#checksum")).to_have_text(hashlib.sha256(content).hexdigest())

    other = {"yes": "no", "no": "yes"}
    starting_labels = {row["image"]: row["label"] for row in rows_of(content)}
    overrule(synset, expert, {key: other[starting_labels[key]] for key in keys})
    agreed(project, {"rex.png": "pug", "bo.png": "collie"}, "dog")
    page.goto(freeze(project, "v2").get_absolute_url())
    check_page(page, "release")
    page.get_by_role("button", name="Compare").click()
    expect(page.get_by_role("row", name="dog new 0 2 0")).to_be_visible()
    check_page(page, "release-comparison")
    page.get_by_role("link", name="cat", exact=True).click()
    expect(page.locator(".tile img")).to_have_count(4)
    check_page(page, "release-changes")
    page.get_by_role("link", name="Releases").click()
    check_page(page, "releases")
    page.get_by_role("link", name="Export today's labels").click()
    check_page(page, "project-export")


def test_a_release_is_audited_by_keyboard(visit, project, expert):
    agreed(project, {f"cat{i}": "yes" if i % 3 else "no" for i in range(40)})
    agreed(project, {f"dog{i}": ("akita", "collie", "pug")[i % 3] for i in range(20)}, "dog")
    project.synsets.filter(key="cat").update(definition="a small feline")
    page = visit(expert, freeze(project).get_absolute_url())
    page.get_by_label("Images to judge").fill("36")
    page.get_by_role("button", name="Measure the error rate").dblclick()
    expect(page.locator("#count")).to_have_text("0 of 36")
    check_page(page, "release-audit-judge")
    for done in range(36):
        key = page.locator("#large .words").inner_text()
        expect(page.get_by_role("heading", level=1)).to_have_text(key[:3])
        page.keyboard.press(("yyy" if done < 5 else "nyy")[int(key[3:]) % 3] if key[0] == "c" else "2")
    page.get_by_role("link", name="See the error rate").click()
    expect(page.locator("#verdict")).to_contain_text("from 36 blind judgements")
    check_page(page, "release-audit")
    page.get_by_role("link", name="Get the paragraph").click()
    expect(page.locator("#paragraph")).to_contain_text("of labels are wrong (95% interval")
    check_page(page, "release-audited")
    assert project.releases.get().audits.count() == 1


def test_a_viewer_exports_a_synset(visit, project, viewer):
    synset = factories.import_rows(project, [("once", "a", "yes"), *(("often", w, "no") for w in "abcde")])
    freeze(project)
    agreed(project, {"later": "no"})
    page = visit(viewer, reverse("export", args=[synset.pk]))
    check_page(page, "export")
    assert len(rows_of(downloaded(page, "Download CSV"))) == 3
    assert "once" in [row["image"] for row in rows_of(downloaded(page, "Download the batch"))]
    page.get_by_label("Or fewer votes than").fill("9")
    expect(page.locator("#batch-count")).to_have_text("3 images need more votes.")
    page.get_by_label("Which labels").select_option("v1")
    expect(page.locator("#api-call")).to_contain_text("release=v1")
    assert len(downloaded(page, "Download JSON Lines").splitlines()) == 2
