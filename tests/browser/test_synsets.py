from playwright.sync_api import expect

from crowdweb.synsets.editing import creation
from tests.browser.checks import check_page
from tests.factories import import_rows
from tests.web.importing import picture, zipped


def test_from_a_folder_of_photos_to_a_synset(visit, project, admin, tmp_path):
    folder = tmp_path / "pets"
    (folder / "more").mkdir(parents=True)
    for number in range(120):  # More files than Django takes in one request.
        (folder / ("more" if number % 2 else "") / f"{number // 2}.png").write_bytes(picture(number))
    (folder / "broken.jpg").write_text("no picture")
    (folder / "notes.txt").write_text("about them")
    page = visit(admin, project.get_absolute_url())
    check_page(page, "project-empty")
    page.get_by_role("link", name="Start from pictures").click()
    check_page(page, "new-synset")
    page.locator("#folder").set_input_files(folder)
    expect(page.locator("#chosen")).to_have_text("121 pictures, 0.1 MB · 1 other file left out")
    expect(page.get_by_label("Name")).to_have_value("pets")
    page.get_by_label("Which of several choices?").check()
    page.get_by_label("Choices", exact=True).fill("cat")
    page.get_by_role("button", name="Create the synset").click()
    expect(page.get_by_role("alert")).to_have_text("Give at least two choices, one on each line.")
    page.get_by_label("Choices", exact=True).fill("cat: of any age\ndog")
    page.get_by_label("Let a model sort the photos").uncheck()
    check_page(page, "new-synset-filled")

    page.route(
        "**/images/add/", lambda route: route.abort() if route.request.method == "POST" else route.fallback()
    )
    page.get_by_role("button", name="Create the synset").dblclick()
    expect(page.get_by_role("alert")).to_contain_text("could not be reached")
    page.unroute("**/images/add/")
    page.get_by_role("button", name="Add the photos").click()
    expect(page.get_by_role("heading", name="120 images wait for labels")).to_be_visible()
    expect(page.get_by_text("1 uploaded file could not be read")).to_be_visible()
    check_page(page, "synset-unvoted")
    synset = project.synsets.get()
    assert (project.imports.count(), synset.current.arrays.read("image_keys")[-1]) == (1, "pets/more/9.png")

    page.get_by_role("link", name="Collect votes").click()
    expect(page).to_have_url(f"/synsets/{synset.pk}/collections/new/")
    page.get_by_role("link", name="Images", exact=True).click()
    tile = page.locator(".tile").first
    tile.hover()
    tile.get_by_role("button", name="dog").click()
    expect(tile).to_have_attribute("data-mark", "labelled")
    check_page(page, "images")
    page.get_by_role("link", name="Remove some").click()
    page.get_by_role("checkbox").nth(1).check()
    check_page(page, "remove-images")
    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Remove them").click()
    expect(page.get_by_role("link", name="All 119")).to_be_visible()

    page.get_by_role("link", name="Add images").click()
    page.locator("#files").set_input_files(
        {"name": "z.zip", "mimeType": "application/zip", "buffer": zipped({"z.png": picture(500)})}
    )
    check_page(page, "add-images")
    page.get_by_role("button", name="Add them").click()
    expect(page.get_by_text("1 image labelled so far")).to_be_visible()
    page.get_by_role("link", name="Rename or delete").click()
    check_page(page, "synset-settings")
    page.get_by_label("To confirm").fill("pets")
    page.keyboard.press("Enter")
    expect(page.get_by_role("link", name="Start from pictures")).to_be_visible()


def test_photos_chosen_before_the_script_arrives_are_kept(visit, project, admin):
    synset = import_rows(project, [("1", "w1", "yes")])
    page, held = visit(admin), []
    page.route("**/photos*.js", lambda route: held.append(route))
    page.goto(f"/synsets/{synset.pk}/images/add/", wait_until="commit")
    page.locator("#files").set_input_files({"name": "1.png", "mimeType": "image/png", "buffer": picture(1)})
    (script,) = held
    script.continue_()
    expect(page.locator("#chosen")).to_have_text("1 picture, 0.1 MB")


def test_choices_are_merged_defined_and_reordered(visit, project, admin):
    synset = import_rows(project, [("1", "w1", "no"), ("1", "w2", "yes"), ("1", "w3", "yep")])
    page = visit(admin, f"/synsets/{synset.pk}/choices/")
    page.get_by_label("Votes for yep").select_option(label="Merged into yes")
    page.get_by_label("Place of yes").fill("1")
    page.get_by_label("Definition of yes").fill("Any part of a live cat")
    page.get_by_label("Name of yes").fill("a cat")
    page.keyboard.press("Enter")
    expect(page.get_by_label("Definition of a cat")).to_have_value("Any part of a live cat")
    check_page(page, "choices")
    page.get_by_role("link", name="Back to the synset").click()
    expect(page.get_by_role("heading", level=3)).to_have_text(["a cat", "no"])
    check_page(page, "synset-overview")


def test_one_of_many_choices_is_merged_into_another(visit, project, admin):
    offered = [{"id": None, "name": f"breed {number}"} for number in range(60)]
    synset = creation.create(project, "dogs", "", offered, user=None)
    page = visit(admin, f"/synsets/{synset.pk}/choices/?search=breed+59")
    page.get_by_label("Votes for breed 59").focus()
    page.get_by_label("Votes for breed 59").select_option(label="Merged into breed 3")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("The choices are saved.")).to_be_visible()
    assert synset.choices.get(name="breed 59").merged_into.name == "breed 3"


def test_the_upload_page_asks_when_keys_clash(visit, project, admin):
    cat = import_rows(project, [("1", "w1", "yes"), ("2", "w1", "no")], "cat")
    dog = import_rows(project, [("1", "w2", "yes")], "dog")
    page = visit(admin, f"/projects/{project.pk}/upload/")
    photos = {"name": "photos.zip", "mimeType": "application/zip", "buffer": zipped({"1.png": picture(1)})}
    page.get_by_label("Files").set_input_files(photos)
    page.get_by_role("button", name="Upload").click()
    expect(page.get_by_text("Which synset are these pictures for?")).to_be_visible()
    check_page(page, "clash")
    page.get_by_label("For 'dog'").check()
    page.get_by_role("button", name="Continue").click()
    page.get_by_role("button", name="Import").click()
    expect(page.get_by_text("Images that got one")).to_be_visible()
    assert not cat.image_set.images.exclude(picture=None).exists()
    assert dog.image_set.images.get().picture.path == "1.png"
