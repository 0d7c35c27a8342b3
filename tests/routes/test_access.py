"""Every route, as everybody. A route that no table covers fails the suite."""

import pkgutil
from contextlib import contextmanager
from copy import deepcopy
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlencode

import pytest
from django.core.files.base import ContentFile
from django.db import connection, transaction
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.urls import URLResolver, get_resolver, reverse
from rest_framework.test import APIClient

from crowdweb.accounts.models import User
from crowdweb.accounts.projects.models import Role
from crowdweb.collecting.workers import sessions
from crowdweb.synsets.models import Image, Picture, Worker
from crowdweb.votes import sources
from tests import factories
from tests.conftest import PASSWORD
from tests.photos import picture
from tests.routes.table import CAST, WORKER, Route

TABLES = {
    module.name: import_module(f"tests.routes.{module.name}").ROUTES
    for module in pkgutil.iter_modules([str(Path(__file__).parent)])
    if module.name not in ("table", "test_access")
}
ROUTES = [route for table in TABLES.values() for route in table]


@pytest.fixture
def world(project, synset, outsider, viewer, expert, admin, superuser):
    file = ContentFile(picture(1), name="picture.png")
    annotator = User.objects.create_user("annotator", password=PASSWORD)
    project.members.create(user=annotator, role=Role.ANNOTATOR)
    collection = project.collections.create(source=sources.create(project), name="Cats", max_votes=100)
    return SimpleNamespace(
        collection=collection,
        worker_token=sessions.join(collection, "stranger"),
        project=project,
        synset=synset,
        run=factories.run(synset, "sens-spec"),
        image=Image.objects.get(pk=synset.key_images.earliest("pk").image_id),
        worker=Worker.objects.filter(project=project).earliest("pk"),
        source=project.imports.get(),
        picture=Picture.objects.create(project=project, file=file, thumbnail=file, width=1, height=1),
        **{user.username: user for user in (outsider, annotator, viewer, expert, admin, superuser)},
    )


@contextmanager
def rolled_back():
    with transaction.atomic():
        yield
        transaction.set_rollback(True)


def address(route, world):
    """This makes what the route is about, such as a release, which takes far longer than a call."""
    return f"{reverse(route.name, args=route.args(world))}?{urlencode(route.query(world))}"


@pytest.fixture
def clients(world, api, web):
    """For each caller, a client for pages and one for REST routes."""
    worker = {"Authorization": f"Bearer {world.worker_token}"}
    return {
        "anonymous": (Client(), APIClient()),
        WORKER: (Client(headers=worker), APIClient(headers=worker)),
        **{who: (web(getattr(world, who)), api(getattr(world, who))) for who in CAST[1:]},
    }


@contextmanager
def cookies_put_back(client):
    cookies = deepcopy(client.cookies)
    yield
    client.cookies = cookies


def attempt(route, url, who, world, clients):
    """Call a route and roll back. Gives the response and the statements that wrote."""
    is_api = route.name.startswith("api:")
    client = clients[who][is_api]
    world.caller = getattr(world, who) if who in CAST[1:] else world.viewer
    with rolled_back(), cookies_put_back(client):
        url = url or address(route, world)
        data = None if route.method == "get" else route.data(world)
        options = {"format": "multipart"} if is_api and route.multipart else {}
        with CaptureQueriesContext(connection) as queries:
            response = getattr(client, route.method)(url, data, **options)
            response.getvalue()
    return response, [q["sql"] for q in queries if q["sql"].startswith(("INSERT", "UPDATE", "DELETE"))]


def gets_through(who, route):
    if WORKER in (who, route.needs):
        return who == route.needs
    return CAST.index(who) >= CAST.index(route.needs) and (route.annotators or who != "annotator")


def callers_of(route):
    """Who is refused does not depend on the database, so on PostgreSQL one caller who gets through is enough."""
    if connection.vendor == "postgresql":
        return [route.needs if route.needs in (WORKER, "superuser") else "admin"]
    return CAST if route.needs == "anonymous" else (*CAST, WORKER)


@pytest.mark.parametrize("table", TABLES)
def test_each_route_lets_through_just_those_it_should(table, world, clients):
    for route in TABLES[table]:
        callers = callers_of(route)
        with rolled_back():
            url = None if route.personal else address(route, world)
            outcomes = {who: attempt(route, url, who, world, clients) for who in callers}
        for who, (response, writes) in outcomes.items():
            case = f"{route.method} {route.name} as {who}"
            to_sign_in = response.get("Location", "").startswith(f"{reverse('sign-in')}?next=")
            if gets_through(who, route):
                assert response.status_code < 400 and not to_sign_in, (case, response)
                assert route.method != "get" or route.leases or not writes, case
                continue
            assert not writes, case
            if who in ("anonymous", WORKER) or route.needs == WORKER:
                assert response.status_code == 401 if route.name.startswith("api:") else to_sign_in, case
            elif route.needs == "superuser":
                assert response.status_code == 403, case
            else:
                assert response.status_code == (404 if who == "outsider" else 403), case


def registered(patterns, namespace=""):
    """The name and the pattern of every route."""
    for pattern in patterns:
        if isinstance(pattern, URLResolver):
            yield from registered(pattern.url_patterns, f"{pattern.namespace}:" if pattern.namespace else "")
        else:
            yield f"{namespace}{pattern.name}", str(pattern.pattern)


def test_every_route_is_in_a_table():
    assert dict(registered(get_resolver().url_patterns)).keys() == {route.name for route in ROUTES}


def test_methods_that_no_table_lists_are_refused(world, clients):
    listed = {(route.name, route.method) for route in ROUTES}
    for route in {route.name: route for route in ROUTES}.values():
        who = WORKER if route.needs == WORKER else "superuser"
        with rolled_back():
            url = None if route.personal else address(route, world)
            for method in ("get", "post", "put", "patch", "delete"):
                if (route.name, method) not in listed:
                    response, _ = attempt(
                        Route(route.name, route.needs, route.args, method), url, who, world, clients
                    )
                    assert response.status_code == 405, f"{method} {route.name} is not in a table"
