"""Faults that other labelling tools have had. Accounts, pictures and CSV are tested beside their features."""

import re
import socket
from types import ModuleType

import pytest
from django.conf import settings as our
from django.http import HttpResponse
from django.test import Client
from django.urls import path, reverse
from rest_framework.decorators import api_view

from crowdweb import urls
from crowdweb.synsets.models import Image
from tests import factories


def image_page(client, synset, key):
    return client.get(reverse("image", args=[synset.pk, Image.objects.get(key=key).pk])).text


def test_only_the_browser_loads_a_remote_image_and_it_sends_no_referrer(project, admin, api, web):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/cat.jpg"
        synset = factories.import_rows(project, [(url, "a", "yes"), (url, "b", "no")])
        page = image_page(web(admin), synset, url)
        assert web(admin).get(reverse("label", args=[synset.pk])).status_code == 200
        assert api(admin).get(reverse("api:labels", args=[synset.pk]), {"format": "zip"}).getvalue()
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    tags = [tag for tag in re.findall(r"<img[^>]*>", page) if url in tag]
    assert tags and all('referrerpolicy="no-referrer"' in tag for tag in tags)


@pytest.mark.parametrize(
    "key", ["javascript:alert(1)//x.jpg", "data:image/png,x", "file:///x.jpg", "//x.jpg"]
)
def test_no_other_kind_of_address_is_loaded_or_linked(project, viewer, web, key):
    synset = factories.import_rows(project, [(key, "a", "yes"), (key, "b", "no")])
    page = image_page(web(viewer), synset, key)
    assert key in page and f'src="{key}' not in page and f'href="{key}' not in page


def test_pages_allow_only_the_servers_own_script_files(project, viewer, web):
    for address in (project.get_absolute_url(), reverse("api:docs"), "/nowhere/"):
        answer = web(viewer).get(address)
        policy = dict(rule.strip().split(" ", 1) for rule in answer["Content-Security-Policy"].split(";"))
        assert policy.get("script-src", policy["default-src"]) == "'self'"
        assert policy["frame-ancestors"] == policy["object-src"] == "'none'"
        assert (answer["X-Content-Type-Options"], answer["Referrer-Policy"]) == ("nosniff", "same-origin")


def test_no_template_has_inline_script_or_loads_from_elsewhere():
    forbidden = re.compile(
        r'<script(?![^>]*(\bsrc="\{|application/json))|\s(on[a-z]+|hx-on\S*)=["\']|<link[^>]*//'
    )
    templates = list((our.ASSETS / "templates").rglob("*.html"))
    assert templates and not [file.name for file in templates if forbidden.search(file.read_text())]


def test_a_view_that_forgets_to_check_is_still_closed(db, client, settings):
    careless = ModuleType("careless")
    careless.urlpatterns = [
        path("page/", lambda request: HttpResponse()),
        path("route/", api_view()(lambda request: HttpResponse())),
        *urls.urlpatterns,
    ]
    settings.ROOT_URLCONF = careless
    assert client.get("/page/")["Location"].startswith(reverse("sign-in"))
    assert client.get("/route/").status_code == 401


def test_another_site_cannot_write_with_a_users_session(admin, project):
    client = Client(enforce_csrf_checks=True)
    client.force_login(admin)
    assert client.post(reverse("api:projects"), {"name": "x"}, "application/json").status_code == 403
    assert client.post(reverse("project-settings", args=[project.pk]), {"name": "x"}).status_code == 403


def test_the_api_is_not_browsable(viewer, web):
    for query in ({}, {"format": "api"}):
        answer = web(viewer).get(reverse("api:projects"), query, headers={"Accept": "text/html"})
        assert (answer.status_code, answer["Content-Type"]) == (200, "application/json")


@pytest.mark.parametrize("value", ["project__members__user__password", "-pk", "?"])
def test_filters_and_orderings_come_from_a_list(api, viewer, project, synset, value):
    client = api(viewer)
    for route, pk, names in (
        ("overview", project.pk, ("order", "state")),
        ("workers", synset.pk, ("sort", "flag")),
    ):
        for name in names:
            assert client.get(reverse(f"api:{route}", args=[pk]), {name: value}).status_code == 400
    everything = client.get(reverse("api:synsets")).json()
    assert client.get(reverse("api:synsets"), {value: "x", "ordering": value}).json() == everything
