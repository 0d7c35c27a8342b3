"""From a ZIP of pictures to labels, with workers on phones."""

from django.urls import reverse
from django.utils import timezone
from playwright.sync_api import expect

from crowdweb.collecting.workers.models import Participant
from crowdweb.votes.models import Vote
from tests.browser.checks import check_page
from tests.collecting import Collection, ok, photo_synset
from tests.photos import archive, key, truth

#: The numbers of the pictures on the screen, once all have loaded.
SHOWN = """() => {
  const frames = () => [...document.querySelectorAll("#work:not([hidden]) #pictures .picture")];
  const images = frames().map((frame) => frame.querySelector("img"));
  if (!images.length || images.includes(null)) return null;
  const context = new OffscreenCanvas(1, 1).getContext("2d");
  return images.map((image) => {
    context.drawImage(image, 0, 0);
    const [, hundreds, rest] = context.getImageData(0, 0, 1, 1).data;
    return 100 * hundreds + rest;
  });
}"""

#: In the page, so that a busy machine can't stretch the pause.
SLOW_DOUBLE_CLICK = """async (button) => {
  for (const pause of [400, 0]) {
    button.dispatchEvent(new PointerEvent("pointerdown", { clientX: 99, clientY: 700 }));
    button.dispatchEvent(new MouseEvent("click", { detail: 1 }));
    await new Promise((wake) => setTimeout(wake, pause));
  }
}"""
SMALLEST_TARGET = """() => Math.min(...[...document.querySelectorAll("button, .button")]
  .filter((target) => target.checkVisibility()).flatMap((target) => [target.offsetWidth, target.offsetHeight]))"""


def shown(page):
    return page.wait_for_function(SHOWN).json_value()


def phone(visit, path, user=None):
    return visit(user, path, width=390, height=760)


def press(page, name):
    page.get_by_role("button", name=name).first.click()


def votes():
    return dict(Vote.objects.values_list("image__key", "choice__name"))


def test_from_a_zip_to_labels_with_several_workers_at_once(visit, admin, project, api, tmp_path):
    (tmp_path / "photos.zip").write_bytes(archive(14))
    page = visit(admin, reverse("new-synset", args=[project.pk]))
    page.locator("[name=name]").fill("red")
    page.locator("#files").set_input_files(tmp_path / "photos.zip")
    press(page, "Create the synset")
    expect(page.get_by_text("14 images").first).to_be_visible()
    page.get_by_role("navigation", name="Synset").get_by_role("link", name="Votes").click()

    page.get_by_label("Instructions").fill("Say yes if it is <b>red</b>.")
    for number in (0, 1):
        page.get_by_label(f"{key(number)} is an example of").select_option(truth(number))
    page.get_by_label("Confidence").fill("90")
    page.get_by_label("Most votes an image").fill("1")
    expect(page.locator("#estimate")).to_contain_text("about 14 votes")
    page.get_by_label("Most votes an image").fill("3")
    page.get_by_text("Grid, practice").click()
    page.get_by_label("Consent text").fill("We keep your answers.")
    page.get_by_label("Completion code").fill("C0DE")
    check_page(page, "collect-new")
    with page.expect_popup() as opened:
        press(page, "Preview")
    press(opened.value, "I agree")
    press(opened.value, "Start")
    assert shown(opened.value) and not Participant.objects.exists()
    press(page, "Open it")
    link = page.locator("#link").inner_text()

    phones = [phone(visit, f"{link}?PROLIFIC_PID=pid{n}&STUDY_ID=s&SESSION_ID=x{n}") for n in range(3)]
    for worker in phones:
        press(worker, "I agree")
        expect(worker.get_by_text("Say yes if it is <b>red</b>.")).to_be_visible()
        expect(worker.locator("#examples img")).to_have_count(2)
    check_page(phones[0], "collect-briefing")
    for worker in phones:
        press(worker, "Start")
    shown(phones[0])
    assert phones[0].evaluate(SMALLEST_TARGET) >= 44
    check_page(phones[0], "collect-vote")
    seen = {worker: [] for worker in phones}
    for _ in range(400):
        if not (working := [worker for worker in phones if worker.locator("#finished").is_hidden()]):
            break
        numbers = {worker: worker.evaluate(SHOWN) for worker in working}
        page.wait_for_timeout(250)
        for worker, number in numbers.items():
            if number and worker.evaluate(SHOWN) == number:
                worker.evaluate(
                    "(label) => document.querySelector(`#choices [value=${label}]`).click()", truth(number[0])
                )
                seen[worker] += number
    for worker, numbers in seen.items():
        assert numbers and len(set(numbers)) == len(numbers) and not {0, 1} & set(numbers)
        expect(worker.locator("#code")).to_have_text("C0DE")
        expect(worker.locator("#return")).to_have_attribute(
            "href", "https://app.prolific.com/submissions/complete?cc=C0DE"
        )
    check_page(phones[0], "collect-finished")

    expect(page.get_by_role("heading", name="Done. Every image is settled.")).to_be_visible()
    expect(page.get_by_role("link", name="Label the key images")).to_be_visible()
    expect(page.locator("#live[hx-get]")).to_have_count(0)
    check_page(page, "collect-live")
    labels = ok(api(admin).get(f"/api/v1/synsets/{project.synsets.get().pk}/labels/"))["results"]
    assert {row["image"]: row["label"] for row in labels} == {key(n): truth(n) for n in range(14)}


def test_an_impatient_worker_loses_nothing_and_doubles_nothing(visit, admin, project, api):
    collection = Collection(api(admin), photo_synset(api(admin), project, 20), votes_per_worker=5)
    page = phone(visit, reverse("collect", args=[collection.link]))
    press(page, "Start")
    (first,) = shown(page)
    page.wait_for_timeout(750)
    page.get_by_role("button", name="yes").evaluate(SLOW_DOUBLE_CLICK)
    expect(page.locator("#count")).to_have_text("1 of at most 5")
    page.keyboard.press("u")
    assert shown(page) == [first]
    page.keyboard.press("n")
    (skipped,) = shown(page)
    with page.expect_response(lambda response: "unsure" in (response.request.post_data or "")):
        page.keyboard.press("a")

    page.route("**/answers/", lambda route: route.abort())
    (offline,) = shown(page)
    page.keyboard.press("y")
    expect(page.get_by_text("No connection").first).to_be_visible()
    assert votes() == {key(first): "no"}
    page.on("dialog", lambda dialog: dialog.accept())
    page.reload()
    page.unroute("**/answers/")
    press(page, "Start")
    expect(page.locator("#count")).to_have_text("2 of at most 5")
    for _ in range(3):
        assert shown(page)[0] not in (first, skipped, offline)
        page.keyboard.press("y")
    expect(page.get_by_text("Your 5 answers are saved.")).to_be_visible()
    expect(page.locator("#receipt strong")).to_have_text(collection.participants().popitem()[1]["receipt"])
    page.locator("#finished:not([inert]) [data-undo]").click()
    (changed,) = shown(page)
    page.keyboard.press("n")
    expect(page.get_by_text("Your 5 answers are saved.")).to_be_visible()
    assert votes()[key(changed)] == "no"
    assert Vote.objects.count() == 5 and votes()[key(offline)] == "yes" and Participant.objects.count() == 1


def test_practice_and_then_a_grid(visit, admin, project, api):
    synset = photo_synset(api(admin), project, 10)
    ok(api(admin).post(f"/api/v1/synsets/{synset.pk}/expert-labels/", [{"image": key(9), "label": "yes"}]))
    collection = Collection(api(admin), synset, grid=True, practice=1)
    page = phone(visit, reverse("collect", args=[collection.link]))
    press(page, "Start")
    assert shown(page) == [9]
    page.keyboard.press("n")
    expect(page.get_by_text("The expert says “yes”")).to_be_visible()
    page.keyboard.press("y")

    expect(page.locator(".cell")).to_have_count(9)
    numbers = shown(page)
    for place, number in enumerate(numbers):
        if number % 2:
            page.locator(".toggle").nth(place).click()
    page.locator(".pass").nth(numbers.index(0)).click()
    page.reload()
    press(page, "Start")
    assert shown(page) == numbers and page.evaluate(SMALLEST_TARGET) >= 44
    expect(page.locator(".toggle[aria-pressed=true]")).to_have_count(4)
    check_page(page, "collect-grid")
    page.wait_for_timeout(750)
    press(page, "I have tapped all")
    expect(page.get_by_text("Your 8 answers are saved.")).to_be_visible()
    assert votes() == {key(n): truth(n) for n in range(1, 9)}


def test_a_grid_whose_pictures_wait_for_the_network_calls_none_broken(visit, admin, project, api):
    collection = Collection(api(admin), photo_synset(api(admin), project, 9), grid=True)
    page = phone(visit, reverse("collect", args=[collection.link]))
    page.clock.install()
    page.route("**/pictures/**", lambda route: route.abort())
    page.reload()
    press(page, "Start")
    expect(page.get_by_text("No connection").first).to_be_visible()
    page.clock.fast_forward(25_000)
    page.keyboard.press("Enter")
    expect(page.locator(".pass[aria-pressed=true]")).to_have_count(0)
    page.unroute("**/pictures/**")
    page.clock.fast_forward(5_000)
    assert len(shown(page)) == 9 and Participant.objects.get().skips == 0


def test_the_page_says_when_answers_were_not_needed_or_are_withdrawn(visit, admin, project, api):
    collection = Collection(
        api(admin), photo_synset(api(admin), project, 1), max_votes=1, completion_code="C0DE"
    )
    page = phone(visit, reverse("collect", args=[collection.link]))
    press(page, "Start")
    shown(page)
    Participant.objects.update(lease_ends=timezone.now())
    assert collection.join().work() == 1
    page.keyboard.press("y")
    expect(page.locator("#unneeded")).to_contain_text("still counts as your work")
    expect(page.locator("#code")).to_have_text("C0DE")
    ok(api(admin).delete(collection.url), 202)
    page.reload()
    expect(page.locator("#finished .lead")).to_have_text(
        "The organiser has withdrawn this, and its answers are not used."
    )


def test_a_rater_changes_an_earlier_answer_and_is_asked_to_sign_in(visit, admin, expert, project, api):
    synset = photo_synset(api(admin), project, 6)
    collection = Collection(api(admin), synset, votes_per_image=2, members_only=True)
    page = phone(visit, reverse("collect", args=[collection.link]), expert)
    press(page, "Start")
    order = []
    for done in range(1, 4):
        order += shown(page)
        page.keyboard.press("y")
        expect(page.locator("#count")).to_have_text(f"{done} of at most 6")
    assert page.evaluate(SMALLEST_TARGET) >= 44
    check_page(page, "collect-rater")
    press(page, "Your answers")
    expect(page.locator("#given img")).to_have_count(3)
    check_page(page, "collect-given")
    page.locator("#given button").last.click()
    assert shown(page) == order[:1]
    expect(page.locator("#count")).to_have_text("You said “yes”")
    with page.expect_response(lambda response: '"no"' in (response.request.post_data or "")):
        page.keyboard.press("n")
    expect(page.locator("#given button").last).to_have_text("no")
    press(page, "Go on")
    assert shown(page)[0] not in order
    expected = {key(number): "no" if number == order[0] else "yes" for number in order}

    page.context.clear_cookies(name="sessionid")
    page.keyboard.press("y")
    expect(page.get_by_role("link", name="Sign in")).to_be_visible()
    assert votes() == expected


def test_one_of_many_choices_is_typed(visit, admin, project, api):
    synset = photo_synset(api(admin), project, 1, choices=[f"breed {n}" for n in range(300)])
    synset.choices.filter(name="breed 217").update(definition="<i>spotted</i> all over")
    page = phone(visit, reverse("collect", args=[Collection(api(admin), synset).link]))
    press(page, "Start")
    shown(page)
    page.keyboard.type("all ov")
    expect(page.get_by_role("option")).to_have_text("breed 217<i>spotted</i> all over")
    check_page(page, "collect-typed")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Your answer is saved.")).to_be_visible()
    assert votes() == {key(0): "breed 217"}
