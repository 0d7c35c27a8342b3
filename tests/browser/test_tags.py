"""Ticking all that apply, as an expert at a keyboard and as a worker on a phone."""

from django.urls import reverse
from playwright.sync_api import expect

from crowdweb.experts.models import ExpertLabel
from crowdweb.votes.models import Vote
from tests.browser.checks import check_page
from tests.browser.test_collecting import SMALLEST_TARGET, phone, press, shown
from tests.collecting import Collection
from tests.web.test_collecting_tags import TAGS, tag_question, truth, work

MANY = [
    *TAGS,
    *(
        f"{size} {thing}"
        for size in ("small", "large")
        for thing in ["ant", "bee", "cat", "dog", "eel", "fox"]
    ),
]


def test_a_worker_ticks_on_a_phone_and_a_reviewer_corrects(visit, api, admin, project):
    question = tag_question(api(admin), project, 6)
    collection = Collection(api(admin), question, votes_per_image=2)
    work(collection.join("other"), lambda number: ["odd"])
    page = phone(visit, reverse("collect", args=[collection.link]))
    press(page, "Start")
    for turn in range(6):
        (number,) = shown(page)
        for tag in truth(number):
            page.get_by_role("checkbox", name=tag).click()
        if not turn:
            check_page(page, "tags-worker")
            assert page.evaluate(SMALLEST_TARGET) >= 44
        page.wait_for_timeout(750)
        press(page, "Done" if truth(number) else "None of these")
        expect(page.locator("#count")).to_contain_text(f"{turn + 1} of")
    expect(page.get_by_role("heading", name="Thank you")).to_be_visible()
    assert Vote.objects.filter(choice__name="none").count() == 2

    page = visit(admin, question.get_absolute_url())
    check_page(page, "tags-overview")
    page.goto(page.url + "review/")
    card = page.locator("form.ticked").first
    for box in card.get_by_role("checkbox").all():
        box.check()
    card.get_by_role("button", name="Save these tags").click()
    expect(card).to_contain_text("Expert: fifth|odd|third")
    check_page(page, "tags-review")
    card.get_by_role("link").click()
    check_page(page, "tags-image")
    page.goto(page.url.partition("images")[0] + "workers/")
    check_page(page, "tags-workers")

    page.get_by_role("link", name="Export", exact=True).click()
    press(page, "Measure the error rate")
    while page.locator("#finished").is_hidden():
        done = page.locator("#count").inner_text()
        page.keyboard.type("1\n")
        expect(page.locator("#count")).not_to_have_text(done)
        expect(page.locator("#saving")).to_have_text("Saved")
    page.locator("#finished .primary").click()
    expect(page.get_by_text("have a wrong or a missing tag")).to_be_visible()
    check_page(page, "tags-audit")


def test_an_expert_searches_many_tags_by_keyboard(visit, api, admin, project):
    question = tag_question(api(admin), project, 3, MANY)
    page = visit(admin, reverse("label", args=[question.pk]))
    press(page, "Start")
    expect(page.locator("#count")).to_have_text("0 of 3")
    page.keyboard.type("2lar fo\n")
    expect(page.locator("#ticks > button")).to_contain_text("Done: third, large fox")
    check_page(page, "tags-expert")
    page.keyboard.type("\n\n")
    expect(page.locator("#count")).to_have_text("2 of 3")
    page.keyboard.press("Control+Z")
    page.keyboard.type("1\n3\n")
    expect(page.get_by_role("heading", name="That's all of them")).to_be_visible()
    assert sorted(map(str, question.verdicts.all())) == ["fifth", "large fox|third", "odd"]
    assert ExpertLabel.objects.filter(synset=question).count() == ExpertLabel.objects.count()

    worker = phone(
        visit, reverse("collect", args=[Collection(api(admin), question, practice=1, votes_per_image=1).link])
    )
    press(worker, "Start")
    shown(worker)
    worker.get_by_label("Search the tags").fill("bee")
    worker.get_by_role("checkbox", name="small bee").click()
    check_page(worker, "tags-worker-many")
    worker.wait_for_timeout(300)
    press(worker, "Done: small bee")
    expect(worker.locator("#message")).to_contain_text("The expert says")
