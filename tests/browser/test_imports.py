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
    choose(page, "notes.csv", b"- image: 1\n  label: yes\n")
    expect(page.get_by_role("alert")).to_contain_text("YAML")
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


def test_readings_stand_side_by_side_and_a_namesake_asks(visit, project, admin):
    import_rows(project, [("0", "column 1", "dog")], "matrix")
    page = visit(admin, f"/projects/{project.pk}/upload/")
    choose(page, "matrix.csv", b"cat,,cat,cat\ncat,dog,dog,dog\nfox,fox,,fox\n")
    expect(page.get_by_text("10 votes on 4 images by 3 workers")).to_be_visible()
    check_page(page, "preview-readings")
    page.get_by_text("A row for each image").first.click()
    page.get_by_role("button", name="Continue").click()
    check_page(page, "preview-merge")
    page.get_by_label("Make a new synset").check()
    page.get_by_role("button", name="Continue").dblclick()
    page.get_by_text("Correct the reading").click()
    check_page(page, "preview-apart")
    page.get_by_role("button", name="Import").click()
    expect(page.get_by_role("link", name="matrix (2)")).to_be_visible()


def test_several_files_have_one_preview_whose_questions_show_pictures(visit, project, admin):
    def send(files):
        page = visit(admin, f"/projects/{project.pk}/upload/")
        chosen = [{"name": name, "mimeType": "text/plain", "buffer": data} for name, data in files.items()]
        page.get_by_label("Files").set_input_files(chosen)
        page.get_by_role("button", name="Upload").click()
        return page

    def photos(seed):
        return zipped({f"{key}.png": picture(seed + key, size=(64, 64)) for key in range(6)})

    votes = to_csv([(key, worker, key % 2) for key in range(6) for worker in "ab"]).encode()
    truth = to_csv([(key, key % 2) for key in range(6)], ("image", "label")).encode()
    page = send({"cats.csv": votes, "cats.zip": photos(0), "gold.csv": truth})
    check_page(page, "preview-whose-labels")
    page.get_by_label("True labels").first.check()
    page.get_by_role("button", name="Continue").click()
    page.get_by_role("textbox", name="Count 0 as").fill("tabby")
    expect(page.get_by_text("6 pictures for cats")).to_be_visible()
    check_page(page, "preview-files")
    page.get_by_role("button", name="Import").dblclick()
    expect(page.get_by_role("heading", name="True labels")).to_be_visible()
    assert project.imports.count() == 1 and set(counted(project, "cats").values()) == {"tabby", "1"}

    page = send({"cars.zip": photos(10)})
    expect(page.get_by_text("It has other pictures for 6 images of 'cats'")).to_be_visible()
    assert page.locator(".strip img").count() == 8
    check_page(page, "preview-other-pictures")
    page.get_by_label("Different images").first.check()
    page.get_by_role("button", name="Continue").click()
    expect(page.get_by_role("button", name="Import")).to_be_visible()
    page.reload()
    page.get_by_role("button", name="Import").click()
    expect(page.get_by_text("They wait for votes that name them")).to_be_visible()
