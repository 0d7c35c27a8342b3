import re

import numpy as np
from django.urls import reverse
from playwright.sync_api import expect

from tests import factories
from tests.browser.checks import check_page
from tests.library.crowds import NAMES, answers, copies


def test_find_a_lazy_worker_exclude_them_and_restore_them(visit, expert, synset, crowd):
    lazy = crowd.votes.workers[list(crowd.role).index("lazy")]
    factories.import_rows(synset.project, [("a", lazy, "no"), ("b", "other", "yes")], name="dog")
    page = visit(expert, reverse("workers", args=[synset.pk]))
    check_page(page, "workers")
    page.locator("#table").get_by_role("link", name="Votes", exact=True).click()
    expect(page.get_by_role("columnheader", name="Votes")).to_have_attribute("aria-sort", "ascending")
    page.get_by_role("link", name="Always says no").click()
    expect(page.locator("#table tbody tr")).to_have_count(1)

    page.locator("#sensitivity a", has_text=lazy).click()
    expect(page.get_by_role("heading", level=1)).to_have_text(f"Worker {lazy}")
    expect(page.locator("#over-time polyline")).to_be_attached()
    page.get_by_role("link", name="unrelated synsets").click()
    expect(page.locator("#other-synsets tbody th")).to_have_text(["dog"])
    check_page(page, "worker")

    page.keyboard.press("e")
    expect(page.get_by_role("heading", name=re.compile("would change"))).to_be_visible()
    expect(page.get_by_label("Reason")).to_have_value("Always says no; Too fast")
    check_page(page, "worker-preview")
    assert not synset.exclusions.exists()
    page.get_by_label("Reason").press("Enter")
    expect(page.get_by_text("11 workers, as")).to_be_visible()
    expect(page.locator("#excluded tbody tr")).to_contain_text([f"{lazy} Always says no; Too fast"])
    expect(page.locator("#table")).not_to_contain_text(lazy)
    check_page(page, "workers-excluded")

    page.get_by_role("button", name="Restore").click()
    page.get_by_role("button", name="Restore and run again").click()
    expect(page.get_by_text("12 workers, as")).to_be_visible()
    expect(page.locator("#excluded")).to_have_count(0)


def test_echoes_are_named_and_one_is_marked_as_a_model(visit, expert, project):
    rng = np.random.default_rng(0)
    table = answers(rng, rng.integers(2, size=200), 6, np.array([0.9, 0.9, 0.9, 0.9, 0.5, 0.7]))
    table, names = np.c_[table, copies(rng, table[:, 5], 2)], [*"abcde", "net-1", "net-2", "net-3"]
    rows = [(f"i{image}", names[worker], NAMES[said]) for (image, worker), said in np.ndenumerate(table)]
    page = visit(expert, reverse("workers", args=[factories.import_rows(project, rows).pk]))
    check_page(page, "workers-echoes")
    page.get_by_role("link", name="Echoes").click()
    expect(page.locator("#table tbody tr")).to_have_count(3)
    page.locator("#table").get_by_role("link", name="net-2").click()
    expect(page.get_by_text("net-1, net-2, net-3.")).to_be_visible()
    page.get_by_role("button", name="Mark as a model").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Worker net-2 model")
    check_page(page, "worker-model")
    page.get_by_role("button", name="Mark as a person").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Worker net-2")
