"""Lists that change while somebody works through them, and lists of the past."""

import html
import re

import pytest
from django.test import RequestFactory
from django.urls import reverse
from hypothesis import given
from hypothesis import strategies as st

from crowdweb.core.paging import Pager
from crowdweb.runs.labels import final_run
from tests import factories
from tests.web.test_review_labels import judge, undo
from tests.web.test_review_runs import shown, walk
from tests.web.test_runs import finals, say

OTHER = {"yes": "no", "no": "yes"}


def turn(client, page, direction="next"):
    """The page that Next or Previous leads to, if any."""
    link = re.search(f'rel="{direction}"[^>]* href="([^"#]*)', page.text)
    return link and client.get(page.request["PATH_INFO"] + html.unescape(link[1]), follow=True)


@given(st.sets(st.integers(0, 60)), st.integers(1, 7), st.data())
def test_paging_by_position_shows_each_item_that_stays(items, size, data):
    query, seen = "?", set()
    while query:
        listed = sorted(items)
        pager = Pager.by_position(RequestFactory().get(query), listed, size)
        assert bool(pager.previous) == (pager.start > 0) and (pager.stop > pager.start or not items)
        seen |= set(listed[pager.start : pager.stop])
        items = items - data.draw(st.sets(st.integers(0, 60)))
        query = pager.next
    assert items <= seen


def test_settling_a_page_of_disputes_skips_none_of_the_rest(synset, expert, admin, web):
    disputed = list(finals(synset))[:60]
    say(synset, expert, dict.fromkeys(disputed, "yes"))
    say(synset, admin, dict.fromkeys(disputed, "no"))
    client = web(expert)
    first = client.get(reverse("disputes", args=[synset.pk]))
    assert shown(turn(client, turn(client, first), "prev")) == shown(first)
    page, seen = first, []
    while page:
        seen += shown(page)
        judge(client, synset, dict.fromkeys(shown(page), "yes"), settles="on")
        page = turn(client, page)
    assert sorted(seen) == disputed


def test_votes_on_a_page_of_unvoted_images_skip_none_of_the_rest(synset, admin, web, api):
    added, address = [f"new{n:02}" for n in range(60)], f"/api/v1/synsets/{synset.pk}/images/"
    api(admin).post(address, [{"image": key} for key in added], format="json")
    factories.drain()
    client = web(admin)
    page = client.get(reverse("images", args=[synset.pk]), {"show": "unvoted"})
    listed = api(admin).get(address, {"unvoted": True, "limit": 48}).json()
    factories.import_rows(synset.project, [(key, "w", "yes") for key in ["a first image", *added[:20]]])
    assert shown(page) + shown(turn(client, page)) == added
    assert [row["image"] for row in listed["results"] + walk(api(admin), listed["next"])] == added


def test_an_overruled_tile_shows_its_new_label(synset, expert, web):
    client, url = web(expert), final_run(synset).get_absolute_url() + "?from=1&to=1"
    tile = client.get(url).context["tiles"][0]
    reply = judge(client, synset, {tile.image.key: "no"}).json()
    assert reply["images"][str(tile.image.pk)]["label"] == "no"
    assert client.get(url).text.count('"says overruled"><span><s>yes</s> → <strong>no</strong>') == 1
    assert undo(client, synset, reply["action"]).json()["images"][str(tile.image.pk)]["label"] == "yes"
    assert '"says overruled">' not in client.get(url).text


def history(client, synset, **query):
    page = client.get(reverse("history", args=[synset.pk]), query)
    return [(one.image.key, str(one), *vars(one.earlier).values()) for one in page.context["history"]]


def test_the_history_has_the_label_that_each_one_replaced(synset, expert, web):
    client, was = web(expert), finals(synset)["img007"]["label"]
    undo(client, synset, judge(client, synset, {"img007": "ambiguous"}).json()["action"])
    judge(client, synset, {"img007": OTHER[was]})
    factories.run(synset, "auto")
    undo(client, synset, judge(client, synset, {"img007": was}).json()["action"])
    assert history(client, synset) == [
        ("img007", was, OTHER[was], str(expert)),
        ("img007", OTHER[was], was, "auto"),
        ("img007", "Ambiguous", was, "auto"),
    ]
    assert ">img007</a>" in client.get(reverse("history", args=[synset.pk])).text


@pytest.mark.parametrize(
    ("search", "found"),
    [("IMG002", ["img002"]), ("yes", ["img001"]), ("ambig", ["img002"]), ("éLAN", ["img001"]), ("%\0", [])],
)
def test_the_history_is_searched(synset, expert, web, search, found):
    judge(web(expert), synset, {"img001": "yes"}, note="An Élan")
    judge(web(expert), synset, {"img002": "ambiguous"})
    assert [row[0] for row in history(web(expert), synset, search=search)] == found
    assert len(history(web(expert), synset, search=expert.username)) == 2


def test_runs_are_told_apart_by_what_was_new_to_each(synset, expert, web):
    say(synset, expert, {"img001": "yes", "img002": "no"})
    factories.run(synset, "auto")
    factories.import_rows(synset.project, [("img001", "a newcomer", "yes")])
    factories.run(synset, "auto", threshold=0.7)
    wanted = [
        "with other parameters",
        "with 1 more vote",
        "with 2 more expert labels",
        "earliest run of auto",
    ]
    menu = web(expert).get(reverse("compare", args=[synset.pk]))
    assert [run.news for run in menu.context["offered"]] == wanted
    listed = web(expert).get(reverse("runs", args=[synset.pk])).text
    assert all(news in menu.text and news.capitalize() in listed for news in wanted)
