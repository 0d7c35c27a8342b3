"""Every page and route shows a synset's own pictures, and never another's for the same keys."""

import re
from urllib.parse import urlencode

from django.db import transaction
from django.urls import reverse

from tests.factories import images_of, import_crowd
from tests.routes import releases
from tests.routes.test_access import ROUTES, world  # noqa: F401
from tests.web.importing import done, upload
from tests.web.synsets import add, pictures

_PICTURE = re.compile(rb"/pictures/([0-9]+)/")


def test_no_route_shows_another_synsets_picture(world, crowd, api, web):  # noqa: F811
    paths = [f"{key}.png" for key in crowd.votes.images]
    import_crowd(world.project, crowd, "other")
    done(upload(world.project, pictures(*paths), "other.zip", synset="other"))
    shared = set(images_of(world.project).values_list("picture", flat=True))
    add(api(world.admin), world.synset, pictures(*paths, seed=500))
    world.synset.refresh_from_db()
    label = [{"image": world.image.key, "label": "yes"}]
    api(world.admin).post(f"/api/v1/synsets/{world.synset.pk}/expert-labels/", label)

    clients, showing, wrong = {True: api(world.admin), False: web(world.admin)}, set(), set()
    for route in ROUTES:
        if (
            route.method == "get"
            and route.needs in ("viewer", "expert", "admin")
            and not re.search("import|project-|release", route.name)  # These are about all synsets.
            and route.args is not releases.of_audit  # It shows the pictures as they were released.
        ):
            with transaction.atomic():
                address = f"{reverse(route.name, args=route.args(world))}?{urlencode(route.query(world))}"
                content = clients[route.name.startswith("api:")].get(address, follow=True).getvalue()
                transaction.set_rollback(True)
            if ids := set(map(int, _PICTURE.findall(content))):
                (wrong if ids & shared else showing).add(route.name)
    assert not wrong and len(showing) > 10
