from django.urls import reverse
from playwright.sync_api import expect

from crowdweb.experts.models import SampledImage
from tests.browser.checks import check_page
from tests.web.test_audits import crossed


def test_a_whole_audit_by_keyboard(visit, project, expert):
    run = crossed(project, expert, {"nn": 30, "ny": 12, "yn": 14, "yy": 12})
    page = visit(expert, f"{reverse('audits', args=[run.synset_id])}?run={run.pk}")
    check_page(page, "audits")
    page.get_by_label("Images to judge").fill("24")
    page.keyboard.press("Enter")
    expect(page.locator("#count")).to_have_text("0 of 24")
    check_page(page, "audit-judge")

    def judge(images):
        for _ in range(images):
            key = page.locator('#grid [aria-current="true"] .words').inner_text()
            page.keyboard.press(key[1])  # The method is always right.
        expect(page.locator("#saving")).to_have_text("Saved")

    page.keyboard.press("x")
    expect(page.locator("#count")).to_have_text("1 of 25")
    judge(14)
    page.keyboard.press("r")
    expect(page.locator("#verdict")).to_contain_text("14 of 24 images judged")
    expect(page.locator("#verdict")).to_contain_text("no error rate to quote until")
    check_page(page, "audit-midway")

    page.keyboard.press("j")
    expect(page.locator("#count")).to_have_text("15 of 25")
    judge(10)
    expect(page.get_by_role("link", name="See the error rate")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator("#verdict")).to_contain_text("0.0% of the run's labels are wrong")
    expect(page.locator("#comparison")).to_contain_text(
        "supervised beats majority vote: it labels about 26 more"
    )
    expect(page.locator("#recognised strong")).to_have_text(["22", "24"])
    check_page(page, "audit-report")
    assert SampledImage.objects.filter(finding="unseen").count() == 1

    page.get_by_role("link", name="All audits").click()
    expect(page.get_by_role("article")).to_contain_text("beats majority vote")
    check_page(page, "audits-list")
