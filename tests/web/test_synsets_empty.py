"""Every route of a synset, and of its project, when it has no votes or not even images."""

from types import SimpleNamespace
from urllib.parse import urlencode

import pytest
from django.db import transaction
from django.urls import get_resolver, reverse

from crowdweb.core.jobs.models import Job
from crowdweb.synsets.models import Image
from tests.factories import drain
from tests.routes.test_access import ROUTES, registered
from tests.web.synsets import add, create, finish, pictures


@pytest.mark.parametrize("holds", ["nothing", "images", "an expert's label", "images of undone votes"])
def test_no_route_and_no_job_crashes(holds, project, admin, api, web):
    if holds == "images of undone votes":
        vote = {"synset": "cat", "image": "1.png", "worker": "w", "label": "yes"}
        source = finish(api(admin).post(f"/api/v1/projects/{project.pk}/votes/", [vote])).result["import"]
        synset = project.synsets.get()
    else:
        synset = create(api(admin), project)
    world = SimpleNamespace(project=project, synset=synset, admin=admin)
    if holds != "nothing":
        add(api(admin), synset, pictures("1.png", "2.png"))
        world.image = Image.objects.get(key="1.png")
    if holds == "an expert's label":
        api(admin).post(f"/api/v1/synsets/{synset.pk}/expert-labels/", [{"image": "1.png", "label": "yes"}])
        drain()
    if holds == "images of undone votes":
        finish(api(admin).post(f"/api/v1/imports/{source}/undo/"))
    synset.refresh_from_db()
    faults, tried = [], 0
    clients = {True: api(admin), False: web(admin)}
    patterns = dict(registered(get_resolver().url_patterns))
    for route in ROUTES:
        if route.needs == "superuser" or not patterns[route.name].startswith(("synsets/", "projects/")):
            continue
        is_api = route.name.startswith("api:")
        with transaction.atomic():
            if request := _request(route, world):
                client, options = (
                    clients[is_api],
                    {"format": "multipart"} if is_api and route.multipart else {},
                )
                client.raise_request_exception = False
                response = getattr(client, route.method)(*request, follow=not is_api, **options)
                response.getvalue()
                drain()
                crashed = Job.objects.filter(error__contains="went wrong").values_list("kind", flat=True)
                if (
                    response.status_code >= 500
                    or (route.method == "get" and response.status_code == 400)
                    or crashed
                ):
                    faults.append((route.method, route.name, response.status_code, *crashed))
                tried += 1
            transaction.set_rollback(True)
    assert not faults and tried > 60


def _request(route, world):
    """None for a route that needs what such a synset cannot have, such as a run or a worker."""
    try:
        address = f"{reverse(route.name, args=route.args(world))}?{urlencode(route.query(world))}"
        return address, None if route.method == "get" else route.data(world)
    except Exception:
        return None
