from playwright.sync_api import expect

from tests.browser.checks import check_page
from tests.factories import import_rows, to_csv
from tests.web.importing import counted, picture, zipped

HEADER = (
    "HITId",
    "AssignmentId",
    "WorkerId",
    "AssignmentStatus",
    "SubmitTime",
    "Input.image_url",
    "Answer.cat",
)


def batch(header=HEADER):
    rows = [
        (
            *(
                f"H{image}",
                f"A{image}-{worker}",
                f"A3K{worker}QZ81",
                "Rejected" if image == worker == 1 else "Approved",
            ),
            *(f"Wed Feb 20 11:{image:02}:42 PST 2019", f"http://localhost:1/cats/{image}.png"),
            *(
                ("yes", "no", "Yes", "Cannot tell", "")[(image + worker * image) % 5],
                ("red", "grey")[image % 2],
            ),
        )[: len(header)]
        for worker in range(3)
        for image in range(12)
    ]
    return to_csv(rows, header).encode()


def choose(page, name, data):
    page.wait_for_load_state()  # A deferred script moves the focus to the button once a file is chosen.
    page.get_by_label("Files").set_input_files(
        {"name": name, "mimeType": "application/octet-stream", "buffer": data}
    )
    page.keyboard.press("Enter")


def test_a_clear_file_takes_one_enter_and_can_be_undone(visit, project, admin):
    page = visit(admin, f"/projects/{project.pk}/imports/")
    check_page(page, "imports-empty")
    page.keyboard.press("u")
    expect(page.get_by_role("heading", name="Upload")).to_be_visible()
    check_page(page, "upload")
    pictures = {
        f"cats/{number}.png": picture(number, size=(64, 48)) for number in (0, 1, 2, 3, 5, 6, 7, 8, 40)
    }
    choose(page, "cats.zip", zipped({"cats.csv": batch(), "cats/9.png": b"broken", **pictures}))
    expect(page.get_by_role("button", name="Import")).to_be_focused()
    page.get_by_text("Correct the reading").evaluate("summary => summary.parentElement.open = true")
    check_page(page, "preview")
    page.keyboard.press("Enter")
    expect(page.get_by_role("link", name="Label the key images")).to_be_focused()
    check_page(page, "import")
    assert len(counted(project, "cats")) == 29

    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Undo this import").click()
    expect(page.get_by_text("This import was undone by admin")).to_be_visible()
    page.get_by_role("link", name="Imports").click()
    expect(page.get_by_text("Undone")).to_be_visible()
    check_page(page, "imports")
    assert counted(project, "cats") == {}


def test_a_question_is_answered_by_keyboard_and_a_bad_file_says_why(visit, project, admin):
    page = visit(admin, f"/projects/{project.pk}/upload/")
    choose(page, "notes.csv", b"image,label\n1,yes\n")
    expect(page.get_by_role("alert")).to_contain_text("no worker column")
    check_page(page, "preview-refused")
    page.get_by_role("button", name="Discard the file").click()
    expect(page.get_by_text("notes.csv was discarded")).to_be_visible()
    choose(page, "cats.csv", batch((*HEADER, "Answer.colour")))
    expect(page.get_by_label("Answer.cat")).to_be_focused()
    check_page(page, "preview-question")
    page.keyboard.press("Space")
    page.keyboard.press("Enter")
    page.get_by_label("Ignore Cannot tell").check()
    page.keyboard.press("Enter")
    expect(page.get_by_role("link", name="Label the key images")).to_be_visible()
    assert project.synsets.get().current.choice_names == ["no", "yes"]


def test_choices_are_merged_and_reordered(visit, project, admin):
    synset = import_rows(project, [("1", "w1", "no"), ("1", "w2", "yes"), ("1", "w3", "yep")])
    page = visit(admin, f"/synsets/{synset.pk}/choices/")
    page.get_by_label("Votes for yep").select_option(label="Merged into yes")
    page.get_by_label("Place of yes").fill("1")
    page.get_by_label("Name of yes").fill("a cat")
    page.keyboard.press("Enter")
    expect(page.get_by_label("Name of a cat")).to_be_visible()
    check_page(page, "choices")
    assert project.synsets.get().current.choice_names == ["a cat", "no"]
