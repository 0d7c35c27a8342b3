"""A lab of three, from a ZIP of pictures to the meeting and a paragraph for the paper."""

from django.urls import reverse
from playwright.sync_api import expect

from crowdweb.accounts.models import User
from crowdweb.accounts.projects.models import Role
from crowdweb.synsets.models import Synset
from tests.browser.checks import check_page
from tests.browser.test_collecting import SHOWN, press
from tests.photos import archive, key
from tests.releasing import freeze
from tests.web.test_datasets import make


def rate(page, say):
    """Answer until the link says thank you. Gives the pictures' numbers."""
    seen = []
    press(page, "Start")
    fresh = f"seen => !finished.hidden || (now => now && !seen.includes(now[0]) && now)(({SHOWN})())"
    while (now := page.wait_for_function(fresh, arg=seen).json_value()) is not True:
        page.wait_for_timeout(300)  # Or it would pass for a double click.
        page.evaluate("label => document.querySelector(`#choices [value=${label}]`).click()", say(now[0]))
        seen += now
    return sorted(seen)


def test_a_lab_of_three_from_start_to_meeting(visit, admin, project, api):
    made = api(admin).post(
        reverse("api:new-synset", args=[project.pk]), {"name": "things", "choices": ["animal", "vehicle"]}
    )
    synset = Synset.objects.get(pk=made.json()["id"])
    page = visit(admin, reverse("add-images", args=[synset.pk]))
    page.locator("#files").set_input_files(
        {"name": "p.zip", "mimeType": "application/zip", "buffer": archive(6)}
    )
    page.locator("button.primary").click()
    expect(page.get_by_text("6 images").first).to_be_visible()
    page.goto(reverse("collection-new", args=[synset.pk]))
    page.get_by_label("Instructions").fill("Name the <b>main</b> thing.")
    page.get_by_label("raters an image").fill("3")
    page.get_by_label("Only for the project's members").check()
    press(page, "Open it")
    link = page.locator("#link").inner_text()

    raters = {}
    for name in ("ann", "bob", "cy"):
        user = project.members.create(user=User.objects.create_user(name), role=Role.ANNOTATOR).user
        raters[name] = visit(user, link)
        odd = {1, 3, 5} - {5} if name == "cy" else {1, 3, 5}
        assert rate(raters[name], lambda n, odd=odd: "vehicle" if n in odd else "animal") == list(range(6))
    press_link = lambda name: page.get_by_role("link", name=name, exact=True).first.click()  # noqa: E731
    press_link("See the agreement")
    expect(page.locator("#sentence")).to_contain_text("by 3 raters, pairwise agreement was 88.9%")

    page.goto(reverse("choices", args=[synset.pk]))
    check_page(page, "choices-to-split")
    press_link("Split vehicle")
    page.get_by_label("Split it into").fill("car: For people\ntruck")
    check_page(page, "split-choice")
    page.get_by_role("button", name="Split it").dblclick()
    expect(page.get_by_text("Share the link with others").or_(page.locator("#link")).first).to_be_visible()
    for name, rater in raters.items():
        rater.reload()
        again = rate(rater, lambda n, name=name: "truck" if (n, name) == (3, "bob") else "car")
        assert again == ([1, 3] if name == "cy" else [1, 3, 5])

    press_link("See the agreement")
    check_page(page, "agreement-of-three")
    figures = page.locator("#sentence").inner_text()
    page.locator("#pairs tbody tr").first.locator("td a").first.click()
    expect(page.get_by_role("heading", name="Where ann and bob differ")).to_be_visible()
    expect(page.get_by_text("0 of 1 settled")).to_be_visible()
    page.goto(synset.get_absolute_url())
    press_link("Hold the meeting")
    expect(page.locator(".said dd")).to_have_text(["ann, cy", "bob"])
    check_page(page, "meeting")
    page.keyboard.press("m")
    page.keyboard.type("It has 2 axles")
    page.keyboard.press("Enter")
    page.keyboard.press("3")
    expect(page.get_by_text("1 of 2 settled")).to_be_visible()
    for stroke, then in (("1", "All settled"), ("u", "1 of 2 settled"), ("ArrowLeft", "It has 2 axles")):
        page.wait_for_load_state()
        page.keyboard.press(stroke)
        expect(page.get_by_text(then)).to_be_visible()
    check_page(page, "meeting-settled")
    assert {v.image.key: str(v) for v in synset.verdicts.all()} == {key(3): "truck"}
    page.goto(reverse("agreement", args=[synset.pk]))
    expect(page.locator("#sentence")).to_have_text(figures)

    page.goto((release := freeze(project)).get_absolute_url())
    expect(page.get_by_text(figures).first).to_be_visible()
    expect(page.get_by_text("Name the <b>main</b> thing.")).to_have_count(2)
    check_page(page, "release-of-a-lab")
    card = make(api(admin), release, splits={"train": 1})[1]["README.md"].decode()
    assert "version 1 (18 votes)" in card and "Choices: animal; car (For people); truck." in card
