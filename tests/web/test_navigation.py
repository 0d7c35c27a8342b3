import re

import pytest
from django.urls import reverse

from crowdweb.releases.models import Release
from tests import factories
from tests.web.synsets import create

LINK = re.compile(r'<a href="([^"]+)" aria-current="(page|false)">([^<]+?) ?<')


def row(response, name):
    """Titles → (address, whether it is current), of the page's `tabs` or `pages`."""
    found = re.search(rf'<nav class="{name}".*?</nav>', response.text, re.DOTALL)
    return {title: (url, mark == "page") for url, mark, title in LINK.findall(found[0] if found else "")}


def current(response):
    return [title for name in ("tabs", "pages") for title, (_, here) in row(response, name).items() if here]


def walk(client, start):
    """Follow each tab and each of its pages. Gives their titles."""
    seen = {}
    for tab, (url, _) in row(client.get(start), "tabs").items():
        opened = client.get(url, follow=True)
        pages = row(opened, "pages")
        assert current(opened) == [tab, *list(pages)[:1]]
        for page, (address, _) in pages.items():
            assert current(client.get(address, follow=True)) == [tab, page]
        seen[tab] = list(pages)
    return seen


@pytest.mark.parametrize("voted", [True, False])
def test_an_admin_walks_a_synsets_six_tabs(api, web, admin, project, request, voted):
    synset = request.getfixturevalue("synset") if voted else create(api(admin), project)
    assert list(walk(web(admin), synset.get_absolute_url()).items()) == [
        ("Overview", []),
        ("Images", ["Gallery", "Map", "Features"]),
        ("Votes", ["Collect", "Workers", "Agreement"]),
        ("Label", []),
        ("Review", ["Disagreements", "Doubts", "Meeting", "Disputes", "Duplicates", "Runs", "History"]),
        ("Export", ["Error rate", "Labels", "Training set"]),
    ]
    assert walk(web(admin), project.get_absolute_url()) == {
        "Synsets": [],
        "Imports": [],
        "Releases": [],
        "Settings": ["Project", "Members", "Jobs"],
    }


def test_other_roles_see_only_what_they_may_open(web, viewer, expert, project, synset):
    for user in (viewer, expert):
        tabs = walk(web(user), synset.get_absolute_url())
        assert (tabs["Votes"], "Label" in tabs) == (["Workers", "Agreement"], user == expert)
        assert walk(web(user), project.get_absolute_url())["Settings"] == []


def test_a_page_with_no_link_of_its_own_marks_the_one_that_it_lies_under(web, admin, project, synset):
    run, image = synset.runs.latest("pk"), synset.key_images.first().image_id
    for name, args, marked in (
        ("run", [run.pk], ["Review", "Disagreements"]),
        ("threshold", [run.pk], ["Review", "Runs"]),
        ("image", [synset.pk, image], ["Images", "Gallery"]),
        ("choices", [synset.pk], ["Overview"]),
        ("upload", [project.pk], ["Imports"]),
        ("project-export", [project.pk], ["Releases"]),
    ):
        assert current(web(admin).get(reverse(name, args=args))) == marked, name


def test_a_synset_leads_to_its_training_set(web, expert, viewer, project, synset):
    factories.import_rows(project, [(1, "w", "yes"), (2, "w", "no")], "dog")
    client, start = web(expert), reverse("training-set", args=[synset.pk])
    second_step = client.post(start).url
    assert client.post(start).url == second_step
    assert "<progress" in client.get(second_step).text
    factories.drain()
    release, form = Release.objects.get(), client.get(second_step).context["form"]
    assert form["classes"].value() == release.parts.get(synset=synset).pk
    defaults = {field.name: field.value() for field in form if field.value() is not None}
    made = client.post(reverse("datasets", args=[release.pk]), defaults).url
    factories.drain()
    assert "Download the ZIP" in client.get(made).text
    assert f'href="{made}"' in web(viewer).get(start).text
    other = project.synsets.get(name="dog")
    assert f'href="{made}"' not in client.get(reverse("training-set", args=[other.pk])).text
